//! The questions that the policy asks about the machine.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub use zapbox_base::paths::Kind;
pub use zapbox_git::command_line::{PushCommand, Repository};

/// The machine, as one command would meet it. Every path handed in is absolute.
pub trait Machine {
    /// Where `path` leads once links and `..` are followed; a part that is absent stays as written.
    ///
    /// Links below `/proc` are not followed, because they depend on who asks.
    fn resolve(&self, path: &Path) -> PathBuf;

    /// What is at `path` itself, or `None` if nothing is.
    fn kind(&self, path: &Path) -> Option<Kind>;

    /// The names in a folder.
    fn entries(&self, folder: &Path) -> Vec<OsString>;

    /// The names in a folder, each with what it is itself.
    fn entries_with_kinds(&self, folder: &Path) -> Vec<(OsString, Option<Kind>)> {
        let with_kind = |name| {
            let kind = self.kind(&folder.join(&name));
            (name, kind)
        };
        self.entries(folder).into_iter().map(with_kind).collect()
    }

    /// The names that a shell's `*` gives.
    fn visible_entries(&self, folder: &Path) -> Vec<OsString> {
        let mut names = self.entries(folder);
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names
    }

    /// A variable of the owner's own environment. Asked only when a command names a registry.
    fn owners_variable(&self, name: &str) -> Option<OsString>;

    /// The text of one of the owner's files of settings. Asked only then, too.
    fn owners_file(&self, path: &Path) -> Option<String>;

    /// The first mebibyte of a file that a command is about to use, as text.
    fn start_of_file(&self, _path: &Path) -> Option<String> {
        None
    }

    /// What can be seen of the command's standard input without taking it.
    fn waiting_input(&self) -> Option<String> {
        None
    }

    /// The argument lists of the processes that started the command, nearest first.
    fn callers(&self) -> Vec<Vec<OsString>>;

    /// Whether git's files may force a push to this remote, or to any if none is named. Only an
    /// allowance depends on it, so a machine without allowances need not look.
    fn forces_push(&self, _repository: &Repository, _remote: Option<&OsStr>) -> bool {
        false
    }

    /// Whether a path beyond the boundary may be changed all the same, as a new file in `/tmp` may.
    fn shares(&self, _path: &Path) -> bool {
        false
    }

    /// Whether `subject` is certainly not the owner's. Asked only when a floor rule would fire.
    fn is_scratch(&self, subject: &Subject) -> bool;
}

/// What a command on the floor would change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// These resolved paths and all below them.
    Trees(Vec<PathBuf>),
    /// The history of a repository.
    Commit(Repository),
    /// The uncommitted work in a repository, or in the work tree that git was told to use.
    Discard(Repository, Option<PathBuf>),
    /// A repository and the one that it pushes to.
    Push(PushCommand),
}
