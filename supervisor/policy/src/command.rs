//! A command that is about to run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// One program and its arguments, as `execve` receives them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The first word is the name to judge it by.
    pub argv: Vec<OsString>,
    /// Absolute and resolved.
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    /// The git aliases looked up so far. An empty text records that there is no such alias.
    pub aliases: Vec<(String, String)>,
}

impl Command {
    /// The value of an environment variable, as `getenv` finds it.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        let found = self.env.iter().find(|(key, _)| key == name.as_ref());
        found.map(|(_, value)| value.as_os_str())
    }
}
