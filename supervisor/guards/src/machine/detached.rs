//! The machine outside any session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::Environment;
use zapbox_base::paths;
use zapbox_policy::{Command, Kind, Machine, Places, Subject};

use super::changed_by;

/// The disk alone. With no process tree to read, everything counts as typed.
pub struct Detached<'a> {
    pub places: &'a Places,
    /// The owner's variables.
    pub env: &'a Environment,
}

impl Machine for Detached<'_> {
    fn resolve(&self, path: &Path) -> PathBuf {
        paths::resolve(path)
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        paths::kind(path)
    }

    fn entries(&self, folder: &Path) -> Vec<OsString> {
        paths::entries(folder)
    }

    fn owners_variable(&self, name: &str) -> Option<OsString> {
        self.env.get(name).map(Into::into)
    }

    fn owners_file(&self, path: &Path) -> Option<String> {
        paths::settings(path)
    }

    fn start_of_file(&self, path: &Path) -> Option<String> {
        paths::start_of(path)
    }

    fn callers(&self) -> Vec<Vec<OsString>> {
        Vec::new()
    }

    fn is_scratch(&self, subject: &Subject) -> bool {
        // Where a push goes also depends on an environment that we do not have.
        let trees = match subject {
            Subject::Push(..) => None,
            _ => changed_by(subject, &Command::default()),
        };
        // This temp folder is everyone's, so only what lies inside it is scratch.
        let is_scratch =
            |tree: &PathBuf| self.places.is_temporary(tree) && *tree != self.places.temp;
        trees.is_some_and(|trees| trees.iter().all(is_scratch))
    }
}
