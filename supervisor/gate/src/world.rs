//! The real machine, as the policy asks about it.
//!
//! All that is read here was open to the agent, so none of it is trusted: no program is run, every
//! read is bounded, and whatever is not understood counts as the owner's.

mod git;
mod lineage;
mod paths;
mod scratch;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use zapbox_policy::{Command, Kind, Subject, World};

pub use scratch::Scratch;

/// The disk and the process tree, at the moment when `caller` wants to run `command`.
pub struct Disk<'a> {
    pub scratch: &'a Scratch,
    /// The process that is about to exec, or the shim.
    pub caller: u32,
    pub command: &'a Command,
}

impl World for Disk<'_> {
    fn resolve(&self, path: &Path) -> PathBuf {
        paths::resolve(path)
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        let is_folder = fs::symlink_metadata(path).ok()?.is_dir();
        Some(if is_folder { Kind::Folder } else { Kind::Other })
    }

    fn entries(&self, folder: &Path) -> Vec<OsString> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name()).collect()
    }

    fn callers(&self) -> Vec<Vec<OsString>> {
        let callers = lineage::callers(self.caller, self.scratch.monitor);
        callers.into_iter().map(|caller| caller.argv).collect()
    }

    fn is_scratch(&self, subject: &Subject) -> bool {
        let trees = match subject {
            Subject::Trees(trees) => Some(trees.clone()),
            Subject::Commit(repository) => git::changed_by_commit(repository),
            Subject::Push(repository, remote) => {
                git::changed_by_push(repository, remote.as_deref(), self.command)
            }
        };
        trees.is_some_and(|trees| self.scratch.holds(&trees, || self.script_start()))
    }
}

impl Disk<'_> {
    fn script_start(&self) -> Option<SystemTime> {
        let callers = lineage::callers(self.caller, self.scratch.monitor);
        let program = self.command.identity().into_iter().next()?;
        let script = lineage::script(&callers, self.scratch.agent.as_deref(), &program)?;
        Some(script.started)
    }
}
