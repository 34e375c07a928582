//! What the service runs and with which variables, whatever the platform.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use zapbox_base::Context;
use zapbox_shim::search;

use crate::out::{say, shown};
use crate::writable_places::WritablePlaces;
use crate::{Error, step};

/// Only variables that name a path are copied, so that no secret is. These name zapbox's own
/// folders, an agent's or a toolchain's.
const FOLDERS: [&str; 10] = [
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "GNUPGHOME",
];

/// Every string is free of control characters, which neither format carries faithfully.
pub struct Definition {
    pub program: String,
    pub variables: Vec<(String, String)>,
    /// Not set here, so the manager's own values must not count.
    pub unset: Vec<&'static str>,
    /// For a manager that keeps no log itself.
    pub log: String,
}

impl Definition {
    pub fn gather(context: &Context, writable: &WritablePlaces) -> Result<Definition, Error> {
        let program = env::current_exe().map_err(step("find zapbox's own file"))?;
        if writable.is_writable(&program) {
            return Err(format!(
                "sessions can write {}, and the service would run it outside the sandbox; \
                 install zapbox elsewhere, such as ~/.local/bin, and run that one",
                shown(&program)
            )
            .into());
        }
        // A package manager's link on PATH outlasts an upgrade, and the file that it leads to does not.
        let leads_here = |link: &PathBuf| link.canonicalize().is_ok_and(|file| file == program);
        let link = writable.safe_programs("zapbox").find(leads_here);
        let mut definition = Definition {
            program: text(&link.unwrap_or(program))?,
            variables: vec![
                ("HOME".into(), text(&context.folders.home)?),
                ("PATH".into(), path(context, writable)),
            ],
            unset: Vec::new(),
            log: text(&context.folders.state.join("serve.log"))?,
        };
        // Without these, the chat's sessions would not hide a secret that the user has moved.
        let mut names = zapbox_profiles::secret_locators(&context.folders.config)?;
        names.extend(FOLDERS.map(String::from));
        // The manager gives each login its own.
        names.remove("XDG_RUNTIME_DIR");
        for name in names {
            match context.env.absolute_path(&name) {
                Some(place) => definition.variables.push((name, text(&place)?)),
                None => (definition.unset).extend(FOLDERS.iter().find(|it| **it == name)),
            }
        }
        Ok(definition)
    }
}

/// The user's own, which finds their agents and tools, and then the system's.
fn path(context: &Context, writable: &WritablePlaces) -> String {
    let own = context.env.get("PATH").unwrap_or_default();
    let folders = env::split_paths(own).chain(env::split_paths(search::DEFAULT_PATH));
    let mut safe: Vec<String> = Vec::new();
    for folder in folders.filter(|folder| folder != OsStr::new("")) {
        match text(&folder) {
            Ok(text) if safe.contains(&text) => {}
            Ok(text) if writable.is_safe_to_search(&folder) => safe.push(text),
            Ok(_) => say(format!(
                "{} is left off the service's PATH, since a session could put a program there",
                shown(&folder)
            )),
            Err(error) => say(format!("{error}; it is left off the service's PATH")),
        }
    }
    safe.join(":")
}

fn text(path: &Path) -> Result<String, String> {
    match path.to_str() {
        Some(text) if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err(format!(
            "a service cannot name {}, which has a character that is not printable",
            shown(path)
        )),
    }
}
