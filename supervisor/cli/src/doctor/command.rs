//! `zapbox doctor`.

use clap::Args;
use serde_json::json;
use zapbox_base::Context;

use crate::doctor::{Check, Status, examine};
use crate::out::Tone;
use crate::{Error, out};

#[derive(Args)]
#[command(
    after_help = "Exits 0 if this machine is ready, and 1 if there is a problem. A note is no problem.\n\nExamples:\n  zapbox doctor\n  zapbox doctor --json"
)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn execute(&self, context: &Context) -> Result<u8, Error> {
        out::carry_on();
        let checks = examine(context)?;
        let problems = checks
            .iter()
            .filter(|it| it.status == Status::Problem)
            .count();
        if self.json {
            out::json(json!({"ready": problems == 0, "checks": checks}));
        } else {
            table(&checks);
            out::line(match problems {
                0 => "\nReady.".to_owned(),
                1 => "\nNot ready: 1 problem.".to_owned(),
                _ => format!("\nNot ready: {problems} problems."),
            });
        }
        Ok((problems > 0).into())
    }
}

fn table(checks: &[Check]) {
    let width = checks.iter().map(|it| it.name.len()).max().unwrap_or(0);
    let indent = format!("\n{:1$}", "", width + 11);
    for check in checks {
        let (status, label) = match check.status {
            Status::Ok => (out::paint(Tone::Good, "ok     "), ""),
            Status::Note => (out::paint(Tone::Warn, "note   "), "to set up"),
            Status::Problem => (out::paint(Tone::Bad, "problem"), "fix"),
        };
        let fix = check.fix.as_ref().map(|fix| format!("\n{label}: {fix}"));
        let text = (check.detail.clone() + &fix.unwrap_or_default()).replace('\n', &indent);
        out::line(format_args!("{status}  {:width$}  {text}", check.name));
    }
}
