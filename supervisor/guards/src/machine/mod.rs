//! The real machine, as the policy asks about it.
//!
//! All that is read here was open to the agent, so none of it is trusted: no program is run, every
//! read is bounded, and whatever is not understood counts as the owner's.

mod author;
mod detached;
#[cfg(target_os = "linux")]
mod input;
mod lineage;
mod scratch;
mod stake;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_git as git;
use zapbox_policy::{Command, Kind, Machine, Repository, Subject};

pub use detached::Detached;
pub(crate) use lineage::{is_bare_shell, is_zapbox, issues_commands};
pub use scratch::Scratch;
pub(crate) use scratch::{MOST_ENTRIES, is_born_since};
pub use stake::stake;
pub(crate) use stake::{destination, goes_to};

/// The disk and the process tree, at the moment when `caller` wants to run `command`.
pub(crate) struct Disk<'a> {
    pub scratch: &'a Scratch,
    /// The process that is about to exec, or the shim.
    pub caller: u32,
    pub command: &'a Command,
}

impl Machine for Disk<'_> {
    fn resolve(&self, path: &Path) -> PathBuf {
        paths::resolve(path)
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        paths::kind(path)
    }

    fn entries(&self, folder: &Path) -> Vec<OsString> {
        paths::entries(folder)
    }

    fn entries_with_kinds(&self, folder: &Path) -> Vec<(OsString, Option<Kind>)> {
        paths::entries_with_kinds(folder)
    }

    fn owners_variable(&self, name: &str) -> Option<OsString> {
        self.scratch.env.get(name).map(OsStr::to_owned)
    }

    fn owners_file(&self, path: &Path) -> Option<String> {
        paths::settings(path)
    }

    fn start_of_file(&self, path: &Path) -> Option<String> {
        paths::start_of(path)
    }

    #[cfg(target_os = "linux")]
    fn waiting_input(&self) -> Option<String> {
        input::peek(self.caller)
    }

    fn callers(&self) -> Vec<Vec<OsString>> {
        let callers = self.scratch.lineage(self.caller).callers;
        callers.into_iter().map(|caller| caller.argv).collect()
    }

    fn forces_push(&self, repository: &Repository, remote: Option<&OsStr>) -> bool {
        git::is_set_to_force(repository, remote, &self.command.env).unwrap_or(true)
    }

    fn shares(&self, path: &Path) -> bool {
        (self.scratch.areas.as_ref()).is_some_and(|areas| areas.shares(path))
    }

    fn is_scratch(&self, subject: &Subject) -> bool {
        let trees = changed_by(subject, self.command);
        let script_start = || {
            let program = self.command.identity().into_iter().next()?;
            let lineage = self.scratch.lineage(self.caller);
            Some(lineage.script(&program)?.process.started)
        };
        trees.is_some_and(|trees| self.scratch.holds(&trees, script_start))
    }
}

/// Whether git is certain to track nothing at or below this resolved folder.
pub(crate) fn is_untracked(folder: &Path) -> bool {
    let top = folder.parent().and_then(git::work_tree_around);
    top.is_none_or(|top| git::tracked(top, &[folder]).is_some_and(|tracked| tracked.is_empty()))
}

/// Whether git ignores this resolved folder. Outside a repository nothing says otherwise.
pub(crate) fn is_ignored(folder: &Path) -> bool {
    let top = folder.parent().and_then(git::work_tree_around);
    top.is_none_or(|top| git::is_ignored(top, folder))
}

/// The resolved trees that `command` would change. `None` if we cannot be certain.
fn changed_by(subject: &Subject, command: &Command) -> Option<Vec<PathBuf>> {
    match subject {
        Subject::Trees(trees) => Some(trees.clone()),
        Subject::Commit(repository) => git::changed_by_commit(repository),
        Subject::Discard(repository, work_tree) => {
            git::changed_by_discard(repository, work_tree.as_deref())
        }
        Subject::Push(push) => {
            git::changed_by_push(&push.repository, push.remote.as_deref(), &command.env)
        }
    }
}
