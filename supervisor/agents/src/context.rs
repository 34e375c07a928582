//! What an agent's code is told of the user and of the session.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, Variable};

/// The home folder and the variables by which an agent finds its files.
pub struct UserEnv<'a> {
    pub home: &'a Path,
    variables: &'a [Variable],
    /// Where a relative path in a variable starts. It is empty for the current folder.
    cwd: &'a Path,
}

impl<'a> UserEnv<'a> {
    pub fn new(home: &'a Path, variables: &'a [Variable]) -> Self {
        UserEnv {
            home,
            variables,
            cwd: Path::new(""),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&'a OsStr> {
        Some(&self.variables.iter().rfind(|(key, _)| key == name)?.1)
    }

    /// Whether a variable whose name begins in one of these ways has a value.
    pub(crate) fn has_variable(&self, starts: &[&str]) -> bool {
        let is_meant = |name: &[u8]| starts.iter().any(|it| name.starts_with(it.as_bytes()));
        self.variables
            .iter()
            .any(|(name, value)| !value.is_empty() && is_meant(name.as_bytes()))
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    pub(crate) fn folder(&self, variable: &str, default: &str) -> PathBuf {
        let named = self.variable(variable).filter(|value| !value.is_empty());
        match named.map(|folder| self.cwd.join(folder)) {
            Some(folder) => folder.canonicalize().unwrap_or(folder),
            None => self.home.join(default),
        }
    }
}

/// The session that an agent is about to start in.
pub struct LaunchContext<'a> {
    /// Whether zapbox confines the session. If not, the agent keeps its own sandbox and prompts.
    pub sandboxed: bool,
    pub probe_timeout: Duration,
    /// The running program, which the agent calls as its hook.
    pub zapbox: &'a Path,
    /// Whether `env` holds a token from `zapbox auth login`.
    pub has_token: bool,
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// A private folder that the session can read but not write.
    pub runtime: &'a Path,
    pub env: &'a [Variable],
}

impl LaunchContext<'_> {
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        Some(&self.env.iter().rfind(|(key, _)| key == name)?.1)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.variable(name)?.to_str()
    }

    pub(crate) fn user(&self) -> UserEnv<'_> {
        let home = Path::new(self.variable("HOME").unwrap_or("/".as_ref()));
        UserEnv {
            home,
            variables: self.env,
            cwd: self.cwd,
        }
    }

    /// Writes a file that the session can read but not change.
    pub(crate) fn save(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let path = self.runtime.join(name);
        fs::write(&path, text).map_err(Error::writing(&path))?;
        Ok(path)
    }
}
