//! The machine outside any session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_policy::{Command, Kind, Places, Subject, World};

use super::{changed_by, paths};

/// The disk alone. With no process tree to read, everything counts as typed.
pub struct Detached<'a> {
    pub places: &'a Places,
}

impl World for Detached<'_> {
    fn resolve(&self, path: &Path) -> PathBuf {
        paths::resolve(path)
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        paths::kind(path)
    }

    fn entries(&self, folder: &Path) -> Vec<OsString> {
        paths::entries(folder)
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
        trees.is_some_and(|trees| trees.iter().all(|tree| self.is_temporary(tree)))
    }
}

impl Detached<'_> {
    /// This temp folder is everyone's, so the project or home may lie in it.
    fn is_temporary(&self, tree: &Path) -> bool {
        let Places {
            temp,
            home,
            project,
            projects_root,
            ..
        } = self.places;
        let mut owners = [home, project].into_iter().chain(projects_root);
        let overlaps = |kept: &PathBuf| {
            kept.starts_with(tree) || (tree.starts_with(kept) && kept.starts_with(temp))
        };
        temp.is_absolute() && tree.starts_with(temp) && tree != temp && !owners.any(overlaps)
    }
}
