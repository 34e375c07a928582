//! `zapbox selftest`: tries each promise in real sessions of this binary, in a scratch folder.

mod project;
mod promises;
mod scratch;

use std::net::{Ipv4Addr, TcpStream};

use clap::Args;
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_sandbox::Signal;
use zapbox_session::protection;

use crate::out::{Tone, say};
use crate::{Error, out, step};
use project::Project;
use promises::{PROMISES, Promise};
use scratch::Scratch;

/// The hidden subcommand that calls [`dial`], since a machine may have no other program that connects.
pub const DIAL: &str = "selftest-dial";

/// How one promise fared.
type Row = (&'static Promise, Finding);

pub enum Finding {
    Held,
    /// What was seen instead.
    Failed(String),
    /// What this machine says that it lacks. The promise was not tried.
    NotEnforced(String),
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
            let finding = match promise.needs.filter(|needed| !kernel.gives(*needed)) {
                Some(lacking) => Finding::NotEnforced(kernel.without(lacking).to_owned()),
                None => match Project::create(&scratch, promise.id).and_then(promise.trial) {
                    Ok(()) => Finding::Held,
                    Err(TrialError::Failed(seen)) => Finding::Failed(seen),
                    Err(TrialError::Interrupted(signal)) => {
                        drop(scratch);
                        say("interrupted; the scratch folder is removed");
                        return Ok(128 + signal as u8);
                    }
                },
            };
            rows.push((promise, finding));
        }
        drop(scratch);
        let count = |is: fn(&Finding) -> bool| rows.iter().filter(|row| is(&row.1)).count();
        let failed = count(|finding| matches!(finding, Finding::Failed(_)));
        let lacking = count(|finding| matches!(finding, Finding::NotEnforced(_)));
        if self.json {
            out::json(Value::from_iter(rows.iter().map(as_json)));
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

fn as_json((promise, finding): &Row) -> Value {
    let (result, detail) = match finding {
        Finding::Held => ("held", None),
        Finding::Failed(seen) => ("failed", Some(seen)),
        Finding::NotEnforced(reason) => ("not-enforced", Some(reason)),
    };
    json!({ "id": promise.id, "promise": promise.text, "result": result, "detail": detail })
}

fn print_table(rows: &[Row]) {
    let width = rows.iter().map(|row| row.0.text.len()).max().unwrap_or(0);
    for (promise, finding) in rows {
        let (tone, result, detail) = match finding {
            Finding::Held => (Tone::Good, "held", None),
            Finding::Failed(seen) => (Tone::Bad, "FAILED", Some(seen)),
            Finding::NotEnforced(reason) => (Tone::Warn, "not enforced here", Some(reason)),
        };
        let result = out::paint(tone, result);
        out::line(format_args!("{:width$}  {result}", promise.text));
        if let Some(detail) = detail {
            out::line(format_args!("    {}", out::paint(Tone::Dim, detail)));
        }
    }
}
