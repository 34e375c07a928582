//! Traffic whose TLS the proxy ends, with a key lent, beside the same curl with no sandbox.

use std::net::Ipv4Addr;

use zapbox_test_support::Scratch;
use zapbox_test_support::https::{Https, Reply};

use crate::measure::Sample;
use crate::runner::Runner;

const PIECE: usize = 250_000;

#[derive(Clone, Copy)]
pub enum Tls {
    /// The row's size in bytes. A rate, in curl's words, stands for a network that is slower than loopback.
    Download(Option<&'static str>),
    /// The first event of a model's reply: on a connection that is open, and on a new one.
    FirstToken,
}

impl Tls {
    /// By curl's clock, so without the session's start and end.
    pub fn take(self, runner: Runner, scratch: &Scratch, size: u32) -> Sample {
        let server =
            Https::start(
                (Ipv4Addr::LOCALHOST, 0).into(),
                &["localhost"],
                move |_| match self {
                    Tls::Download(_) => {
                        Reply::in_pieces(200, (0..size as usize / PIECE).map(|_| vec![b'x'; PIECE]))
                    }
                    Tls::FirstToken => Reply::in_pieces(
                        200,
                        [b"data: {\"type\":\"content_block_delta\"}\n\n".into()],
                    ),
                },
            );
        let curl = r#"curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY""#;
        let call = "-o /dev/null $ANTHROPIC_BASE_URL/v1/messages";
        let script = match self {
            Tls::Download(rate) => format!(
                "{curl} --http1.1 --limit-rate {} -w '%{{time_total}} ' -d 1 {call}",
                rate.unwrap_or("0")
            ),
            // The session's first connection also loads the system's authorities. The reply is one
            // event, and is timed to its end: for a POST, curl's start of transfer is the upload's.
            Tls::FirstToken => {
                format!("{curl} -d 1 {call}; {curl} -d 1 -w '%{{time_total}} ' {call} {call}")
            }
        };
        let agent = scratch.script(
            scratch.root().join("bin/claude"),
            &format!("#!/bin/sh\n{script}\n"),
        );
        let command = runner.command(scratch, &[agent.to_str().expect("a plain path")]);
        let outcome = command
            .env(
                "CURL_CA_BUNDLE",
                scratch.write("authority.crt", &server.authority),
            )
            .env(
                "ANTHROPIC_BASE_URL",
                format!("https://localhost:{}", server.port),
            )
            .env(
                "ANTHROPIC_API_KEY",
                "sk-ant-api03-q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU",
            )
            .run();
        let seconds = outcome.succeeds().stdout.split_whitespace().rev();
        seconds
            .map(|it| (it.parse::<f64>().expect("a time") * 1000.0, "ms"))
            .collect()
    }
}
