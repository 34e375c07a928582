//! Keys that stay outside, and uploads that ask, with curl and Python under the providers' real names.
//! A shell script stands in for the agent.

mod keys;
mod model;
mod refresh;
mod transport;

use std::path::PathBuf;

use zapbox_test_support::https::{Https, Reply, Seen};
use zapbox_test_support::{Answer, Cmd, Outcome, Scratch};

use crate::internet::{Internet, PUBLIC};

const UPLOAD: &str = "floor:upload";
const KEY: &str = "sk-ant-api03-q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU";
const STRANGERS: &str = "sk-ant-api03-k3Vb8NwQ1xRt6YmC4pLs9ZdF2hGj7UaE";
const MESSAGES: &str = "https://api.anthropic.com/v1/messages";
const HOSTS: [&str; 8] = [
    "api.anthropic.com",
    "platform.claude.com",
    "api.openai.com",
    "oauth2.googleapis.com",
    "api.stripe.com",
    "service.example",
    "other.example",
    "packages.example",
];

struct World {
    scratch: Scratch,
    server: Https,
    authority: PathBuf,
    _internet: Internet,
}

impl World {
    fn new() -> World {
        World::answering(|_| Reply::new(200, "hello\n"))
    }

    fn answering(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> World {
        let _internet = Internet::enter(&HOSTS.map(|name| (name, PUBLIC)));
        let (scratch, server) = (
            Scratch::new(),
            Https::start((PUBLIC, 443).into(), &HOSTS, answer),
        );
        let authority = scratch.write(scratch.outside().join("authority.pem"), &server.authority);
        World {
            scratch,
            server,
            authority,
            _internet,
        }
    }

    /// `script` is the agent, and `exec` makes a program the agent itself.
    fn as_agent(&self, profile: &str, script: &str) -> Cmd<'_> {
        let file = self
            .scratch
            .root()
            .join(format!("bin/script-{}", fastrand::u64(..)));
        self.scratch
            .script(&file, &format!("#!/bin/sh\n{script}\n"));
        let session = self.scratch.session([file]).options(["--profile", profile]);
        session.env("SSL_CERT_FILE", &self.authority)
    }

    fn claude(&self, script: &str) -> Cmd<'_> {
        self.as_agent("claude", script)
            .env("ANTHROPIC_API_KEY", KEY)
    }

    fn sh(&self, script: &str) -> Cmd<'_> {
        self.scratch
            .sh(script)
            .env("SSL_CERT_FILE", &self.authority)
    }

    #[track_caller]
    fn only_request(&self) -> Seen {
        let mut all = self.server.take();
        assert_eq!(all.len(), 1, "{all:#?}");
        all.remove(0)
    }

    /// A no sends nothing, and a yes sends it. Returns the question's text.
    #[track_caller]
    fn asks_to_upload<'a>(&self, session: impl Fn() -> Cmd<'a>) -> String {
        session()
            .answering(Answer::Deny)
            .asks(&[UPLOAD])
            .says("refused (floor:upload)");
        assert_eq!(self.server.take().len(), 0);
        let approved = session().answering(Answer::Approve);
        self.only_request();
        format!("{:?}", approved.asks(&[UPLOAD]).shows("hello").probes()[0])
    }
}

#[track_caller]
fn unasked(session: Cmd) -> Outcome {
    let outcome = session.answering(Answer::Deny);
    outcome.succeeds().asks(&[]);
    outcome
}
