//! `zapbox selftest`.

use crate::out::say;
use crate::selftest;
use crate::selftest::Finding;
use crate::selftest::Report;
use crate::selftest::Row;
use clap::Args;
use serde_json::{Value, json};
use zapbox_base::Context;
use zapbox_session::Error;

use crate::out;
use crate::out::Tone;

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
    /// Exits 1 if a promise failed.
    pub fn execute(&self, context: &Context) -> Result<u8, Error> {
        out::carry_on();
        let rows = match selftest::run(context, self.no_sandbox)? {
            Report::Whole(rows) => rows,
            Report::Interrupted(signal) => {
                say("interrupted; the scratch folder is removed");
                return Ok(128 + signal as u8);
            }
        };
        let count = |is: fn(&Finding) -> bool| rows.iter().filter(|row| is(&row.finding)).count();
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

fn as_json(row: &Row) -> Value {
    let (result, detail) = match &row.finding {
        Finding::Held => ("held", None),
        Finding::Failed(seen) => ("failed", Some(seen)),
        Finding::NotEnforced(reason) => ("not-enforced", Some(reason)),
    };
    json!({ "id": row.id, "promise": row.promise, "result": result, "detail": detail })
}

fn print_table(rows: &[Row]) {
    let width = rows.iter().map(|row| row.promise.len()).max().unwrap_or(0);
    for row in rows {
        let (tone, result, detail) = match &row.finding {
            Finding::Held => (Tone::Good, "held", None),
            Finding::Failed(seen) => (Tone::Bad, "FAILED", Some(seen)),
            Finding::NotEnforced(reason) => (Tone::Warn, "not enforced here", Some(reason)),
        };
        let result = out::paint(tone, result);
        out::line(format_args!("{:width$}  {result}", row.promise));
        if let Some(detail) = detail {
            out::line(format_args!("    {}", out::paint(Tone::Dim, detail)));
        }
    }
}
