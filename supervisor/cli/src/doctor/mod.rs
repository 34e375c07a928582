//! Whether this machine is ready. Nothing here changes anything, and every wait has an end.

mod agents;
mod chat;
mod command;
mod files;
mod kernel;
mod version;

use std::fmt::Display;

use serde::Serialize;
use zapbox_base::Context;
use zapbox_chat::projects;
use zapbox_config::Config;
use zapbox_session::protection;
use zapbox_store::Store;

use crate::Error;
use crate::out::shown;
use crate::writable_places::WritablePlaces;

pub use command::Doctor;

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
    let defaults = Config::default();
    let in_force = config.as_ref().unwrap_or(&defaults);
    // Even without the configuration, the store names every project that a session has worked in.
    let writable =
        (store.as_ref().ok()).map(|store| WritablePlaces::new(context, in_force, store.as_ref()));
    checks.extend(agents::checks(
        context,
        in_force,
        writable.transpose(),
        kernel,
    ));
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
    let Some(root) = &config.projects_root else {
        let detail = "projects_root is not set, which only /start in the chat needs";
        return Check::note(NAME, detail, Some(SET_ROOT));
    };
    match projects::unnamed(&context.folders, config, store) {
        Ok(choice) => {
            let (path, why) = (shown(&choice.path), choice.why);
            let why = why.unwrap_or_default();
            Check::ok(NAME, format!("/start would choose {path}: {why}"))
        }
        // No session starts without it.
        Err(error) if !root.is_dir() => {
            Check::problem(NAME, error, &files::command("mkdir -p", root))
        }
        Err(error) => Check::note(NAME, error, None),
    }
}
