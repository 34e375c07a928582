//! `zapbox selftest`: tries each promise in real sessions of this binary, in a scratch folder.

mod command;
mod project;
mod promises;
mod scratch;

use std::net::{Ipv4Addr, TcpStream};

use zapbox_base::Context;
use zapbox_sandbox::Signal;

use zapbox_session::Error;
use zapbox_session::protection;
use zapbox_session::step;

pub use command::Selftest;
use project::Project;
use promises::PROMISES;
use scratch::Scratch;

/// The hidden subcommand that calls [`dial`], since a machine may have no other program that connects.
pub const DIAL: &str = "selftest-dial";

pub enum Report {
    Whole(Vec<Row>),
    Interrupted(Signal),
}

/// How one promise fared.
pub struct Row {
    pub id: &'static str,
    pub promise: &'static str,
    pub finding: Finding,
}

pub enum Finding {
    Held,
    /// What was seen instead.
    Failed(String),
    /// What this machine says that it lacks. The promise was not tried.
    NotEnforced(String),
}

/// Why a trial ended early.
enum Stop {
    Failed(String),
    Interrupted(Signal),
}

/// A trial that cannot be set up or judged has shown nothing, so it fails.
impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Stop {
        Stop::Failed(error.to_string())
    }
}

/// Tries every promise, and removes the scratch folder. Call it before starting any thread.
pub fn run(context: &Context, no_sandbox: bool) -> Result<Report, Error> {
    if context.is_in_session() {
        return Err(Error::Unmet(
            "a session cannot test the sandbox that it is in; run this in another terminal".into(),
        ));
    }
    let kernel = protection::kernel(&context.env)?;
    let scratch = Scratch::create(no_sandbox)?;
    let mut rows = Vec::new();
    for promise in &PROMISES {
        let finding = match promise.needs.filter(|needed| !kernel.gives(*needed)) {
            Some(lacking) => Finding::NotEnforced(kernel.without(lacking).to_owned()),
            None => match Project::create(&scratch, promise.id).and_then(promise.trial) {
                Ok(()) => Finding::Held,
                Err(Stop::Failed(seen)) => Finding::Failed(seen),
                Err(Stop::Interrupted(signal)) => return Ok(Report::Interrupted(signal)),
            },
        };
        rows.push(Row {
            id: promise.id,
            promise: promise.text,
            finding,
        });
    }
    Ok(Report::Whole(rows))
}

/// Connects to a loopback port, past any proxy, and hangs up.
pub fn dial(port: u16) -> Result<(), Error> {
    let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    connection.map(drop).map_err(step("connect"))
}
