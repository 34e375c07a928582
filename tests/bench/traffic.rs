//! Downloads from a server on loopback: in a session through the proxy, otherwise directly.

use std::net::Ipv4Addr;

use zapbox_test_support::{Fixture, Scratch, Web};

use crate::runner::Runner;
use crate::shrunk;

pub struct Traffic {
    pub bytes: u32,
    pub at_once: u32,
    pub times: u32,
}

impl Traffic {
    /// Milliseconds for one time, by the client's clock, so without the session's start and end.
    pub fn take(&self, runner: Runner, scratch: &Scratch) -> f64 {
        let port = Web::start(Ipv4Addr::LOCALHOST).port;
        let numbers = [
            port.into(),
            shrunk(self.bytes),
            shrunk(self.at_once),
            shrunk(self.times),
        ];
        let mut client = runner
            .command(scratch, &[&scratch.fixture(Fixture::Client), "fetch"])
            .args(numbers.map(|number| number.to_string()));
        if matches!(runner, Runner::Zapbox) {
            client = client.options(["--allow-host", &format!("127.0.0.1:{port}")]);
        }
        let outcome = client.run();
        outcome.succeeds().stdout.trim().parse().expect("a time")
    }
}
