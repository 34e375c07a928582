//! Finds programs that no session could have planted, for running outside any session.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_shim::search;
use zapbox_store::{Inspected, Store};

use crate::config::{Config, current_project};
use crate::folders::resolved;
use crate::roster::Roster;

pub struct Untouched {
    /// What sessions can write, by today's configuration and the projects that the store remembers.
    pub writable: Vec<PathBuf>,
}

impl Untouched {
    pub fn find(roster: &Roster, config: &Config) -> Untouched {
        let folders = roster.folders;
        let mut writable = vec![folders.cache.clone(), "/tmp".into(), "/dev/shm".into()];
        writable.extend(config.projects_root.clone());
        writable.extend(config.sandbox.write.clone());
        writable.extend(current_project(folders));
        if let Ok(Inspected::Current(store)) = Store::inspect(&folders.state) {
            writable.extend(store.recent_projects().unwrap_or_default());
        }
        let surveys = (roster.entries.iter()).flat_map(|it| roster.survey(Some(&it.agent.name)));
        writable.extend(surveys.flat_map(|survey| survey.state));
        // No session can write all of home, even if that lies in /tmp.
        let roots = writable.iter().map(|root| resolved(root));
        Untouched {
            writable: roots.filter(|it| !folders.home.starts_with(it)).collect(),
        }
    }

    /// The user's PATH, without the folders that a session could change.
    pub fn path(&self) -> OsString {
        let path = env::var_os("PATH").unwrap_or(search::DEFAULT_PATH.into());
        let folders = env::split_paths(&path)
            .filter(|folder| folder.is_absolute() && !is_writable(folder, &self.writable));
        // An empty PATH would mean the current folder.
        let joined = env::join_paths(folders).ok().filter(|it| !it.is_empty());
        joined.unwrap_or(search::DEFAULT_PATH.into())
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        search::programs(name.as_ref(), Some(&self.path()))
            .find(|program| !is_writable(program, &self.writable))
    }
}

/// Whether whoever can write `roots` could change the file, or a link on the way to it.
pub fn is_writable(path: &Path, roots: &[PathBuf]) -> bool {
    path.ancestors()
        .map(resolved)
        .any(|step| roots.iter().any(|root| step.starts_with(root)))
}
