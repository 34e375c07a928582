//! Whether this machine is ready. Nothing here changes anything, and every wait has an end.

mod agents;
mod chat;

mod files;
mod kernel;
mod version;

use std::fmt::Display;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use zapbox_base::Context;
use zapbox_chat::projects;
use zapbox_config::Config;
use zapbox_session::protection;
use zapbox_store::Store;

use crate::out::{Tone, shown};
use crate::writable_places::WritablePlaces;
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
        let is_problem = |check: &&Check| check.status == Status::Problem;
        let problems = checks.iter().filter(is_problem).count();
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Optional and not set up, or made up for.
    Note,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Check {
    /// Such as `kernel.landlock` or `agent.codex.login`.
    pub name: String,
    pub status: Status,
    /// Safe to show.
    pub detail: String,
    /// Every problem has one.
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: impl Into<String>, detail: impl Display) -> Check {
        Check {
            name: name.into(),
            status: Status::Ok,
            detail: detail.to_string(),
            fix: None,
        }
    }

    pub fn note(name: impl Into<String>, detail: impl Display, fix: Option<&str>) -> Check {
        Check {
            status: Status::Note,
            fix: fix.map(str::to_owned),
            ..Check::ok(name, detail)
        }
    }

    pub fn problem(name: impl Into<String>, detail: impl Display, fix: &str) -> Check {
        Check {
            status: Status::Problem,
            ..Check::note(name, detail, Some(fix))
        }
    }
}

fn examine(context: &Context) -> Result<Vec<Check>, Error> {
    if context.is_in_session() {
        return Err(zapbox_session::Error::InsideSession.into());
    }
    let kernel = protection::kernel(&context.env)?;
    let mut checks = kernel::checks(kernel);
    let config = files::configuration(context, &mut checks);
    let store = files::store(context, &mut checks);
    checks.push(files::journals(context));
    // Both name places that sessions can write, so without either no program is known to be safe.
    let writable = (config.as_ref().zip(store.as_ref().ok()))
        .map(|(config, store)| WritablePlaces::new(context, config, store.as_ref()));
    let defaults = Config::default();
    let in_force = config.as_ref().unwrap_or(&defaults);
    let agents = agents::checks(context, in_force, writable, kernel);
    checks.extend(agents.unwrap_or_else(|error| {
        let folder = context.folders.config.join("profiles");
        let fix = files::command("\"${EDITOR:-vi}\"", &folder);
        vec![Check::problem("profiles", error, &fix)]
    }));
    let unread = |name, what| Check::note(name, format!("not checked: see `{what}`"), None);
    match &store {
        Ok(store) => checks.extend(chat::checks(store.as_ref())),
        Err(files::Unread) => checks.push(unread("telegram", "store")),
    }
    checks.push(match (&config, &store) {
        (Some(config), Ok(store)) => project(context, config, store.as_ref()),
        (None, _) => unread("project", "config"),
        (_, Err(files::Unread)) => unread("project", "store"),
    });
    Ok(checks)
}

fn project(context: &Context, config: &Config, store: Option<&Store>) -> Check {
    const NAME: &str = "project";
    const SET_ROOT: &str = "zapbox config set projects_root ~/projects";
    let roots = &config.projects_root;
    let Some(root) = roots.iter().find(|it| !it.is_dir()).or(roots.first()) else {
        let detail = "projects_root is not set, which only /start in the chat needs";
        return Check::note(NAME, detail, Some(SET_ROOT));
    };
    match projects::default_choice(&context.folders, config, store) {
        Ok(choice) => {
            let (path, why) = (shown(&choice.path), choice.why);
            Check::ok(NAME, format!("/start would choose {path}: {why}"))
        }
        // No session starts without it.
        Err(error) if !root.is_dir() => {
            Check::problem(NAME, error, &files::command("mkdir -p", root))
        }
        Err(error) => Check::note(NAME, error, None),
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
