//! `zapbox selftest`: tries each promise in real sessions of this binary, in a scratch folder.

mod project;
mod promises;
mod scratch;

use std::net::{Ipv4Addr, TcpStream};

use clap::Args;
use serde::Serialize;
use zapbox_base::Context;
use zapbox_sandbox::Signal;
use zapbox_session::protection;

use crate::out::{Tone, say};
use crate::{Error, out, step};
use project::Project;
use promises::PROMISES;
use scratch::Scratch;

/// The hidden subcommand that calls [`dial`], since a machine may have no other program that connects.
pub const DIAL: &str = "selftest-dial";

/// How one promise fared. These names are the JSON of `zapbox selftest`.
#[derive(Serialize)]
struct Row {
    /// What was seen instead, or what this machine says that it lacks.
    detail: Option<String>,
    id: &'static str,
    promise: &'static str,
    result: Finding,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Finding {
    Held,
    Failed,
    /// The promise was not tried.
    NotEnforced,
}

/// Why a trial ended early.
enum TrialError {
    Failed(String),
    Interrupted(Signal),
}

/// A trial that cannot be set up or judged has shown nothing, so it fails.
impl<E: std::error::Error> From<E> for TrialError {
    fn from(error: E) -> TrialError {
        TrialError::Failed(error.to_string())
    }
}

/// Connects to a loopback port, past any proxy, and hangs up.
pub fn dial(port: u16) -> Result<(), Error> {
    let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    connection.map(drop).map_err(step("connect"))
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  zapbox selftest\n  zapbox selftest --require-full --json\n  zapbox selftest --no-sandbox    # shows what the sandbox is for, and exits 1"
)]
pub struct Selftest {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Run the sessions without the sandbox, to see the promises fail
    #[arg(long)]
    no_sandbox: bool,
    /// Also fail if this machine cannot give a promise
    #[arg(long)]
    require_full: bool,
}

impl Selftest {
    /// Exits 1 if a promise failed. Call it before starting any thread.
    pub fn execute(&self, context: &Context) -> Result<u8, Error> {
        out::carry_on();
        if context.is_in_session() {
            return Err(
                "a session cannot test the sandbox that it is in; run this in another terminal"
                    .into(),
            );
        }
        let kernel = protection::kernel(&context.env)?;
        let scratch = Scratch::create(self.no_sandbox)?;
        let mut rows = Vec::new();
        for promise in &PROMISES {
            let (result, detail) = match promise.needs.filter(|needed| !kernel.gives(*needed)) {
                Some(lacking) => (Finding::NotEnforced, Some(kernel.without(lacking).into())),
                None => match Project::create(&scratch, promise.id).and_then(promise.trial) {
                    Ok(()) => (Finding::Held, None),
                    Err(TrialError::Failed(seen)) => (Finding::Failed, Some(seen)),
                    Err(TrialError::Interrupted(signal)) => {
                        drop(scratch);
                        say("interrupted; the scratch folder is removed");
                        return Ok(128 + signal as u8);
                    }
                },
            };
            rows.push(Row {
                detail,
                id: promise.id,
                promise: promise.text,
                result,
            });
        }
        drop(scratch);
        let count = |finding| rows.iter().filter(|row| row.result == finding).count();
        let (failed, lacking) = (count(Finding::Failed), count(Finding::NotEnforced));
        if self.json {
            out::json(&rows);
        } else {
            print_table(&rows);
            let held = rows.len() - failed - lacking;
            out::line(format_args!(
                "\n{held} held, {failed} failed, {lacking} not enforced here"
            ));
        }
        let falls_short = self.require_full && lacking > 0;
        if falls_short {
            say("--require-full was given, and not every promise is enforced here");
        }
        Ok((failed > 0 || falls_short).into())
    }
}

fn print_table(rows: &[Row]) {
    let width = rows.iter().map(|row| row.promise.len()).max().unwrap_or(0);
    for row in rows {
        let result = match row.result {
            Finding::Held => out::paint(Tone::Good, "held"),
            Finding::Failed => out::paint(Tone::Bad, "FAILED"),
            Finding::NotEnforced => out::paint(Tone::Warn, "not enforced here"),
        };
        out::line(format_args!("{:width$}  {result}", row.promise));
        if let Some(detail) = &row.detail {
            out::line(format_args!("    {}", out::paint(Tone::Dim, detail)));
        }
    }
}
