//! `zapbox doctor`.

use crate::doctor::Check;
use crate::doctor::Status;
use crate::doctor::examine;
use clap::Args;
use serde_json::json;
use zapbox_base::Context;
use zapbox_chat::telegram::{ApiError, connect};
use zapbox_session::Error;
use zapbox_store::Store;

use crate::out;
use crate::out::Tone;

const CONNECT: &str = "zapbox medium connect telegram";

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
        let checks = examine(context, chat)?;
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

fn chat(store: Option<&Store>) -> Vec<Check> {
    const NAME: &str = "telegram";
    let (store, link) = match store.map(|store| (store, store.chat_link())) {
        Some((store, Ok(Some(link)))) => (store, link),
        Some((_, Err(error))) => return vec![Check::problem(NAME, error, CONNECT)],
        _ => return vec![Check::note(NAME, "no bot is connected", Some(CONNECT))],
    };
    let bot = &link.bot_name;
    let telegram = match connect::examine(store, &link) {
        Ok(_) if link.binding.is_none() => Check::note(
            NAME,
            format!("@{bot} is connected, and not linked to a chat"),
            Some("zapbox medium rotate-link-code"),
        ),
        Ok(None) => Check::ok(
            NAME,
            format!("@{bot}, {}", crate::medium::state(link.binding.as_ref())),
        ),
        Ok(Some(missing_right)) => Check::note(NAME, missing_right, None),
        Err(error) => {
            let fix = match &error {
                zapbox_chat::Error::Api(ApiError::Webhook) => format!("{CONNECT} --delete-webhook"),
                zapbox_chat::Error::Api(ApiError::Forbidden(_)) => {
                    "zapbox medium rotate-link-code".into()
                }
                zapbox_chat::Error::Api(
                    ApiError::Unreachable(_) | ApiError::Server(_) | ApiError::RetryAfter(_),
                ) => "zapbox doctor  # again, once the network and HTTPS_PROXY are right".into(),
                _ => CONNECT.into(),
            };
            Check::problem(NAME, error, &fix)
        }
    };
    let serve = if store.is_served() {
        Check::ok("serve", "running")
    } else {
        let detail = "not running: a session starts it for its probes, but /start needs it now";
        Check::note("serve", detail, Some("zapbox service install"))
    };
    vec![telegram, serve]
}
