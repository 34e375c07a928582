//! What an agent's code is told of the user and of the session.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Error;

/// The home folder and the variables by which an agent finds its files.
pub struct UserEnv<'a> {
    pub home: &'a Path,
    variables: &'a [(OsString, OsString)],
    /// Where a relative path in a variable starts. It is empty for the current folder.
    cwd: &'a Path,
}

impl<'a> UserEnv<'a> {
    pub fn new(home: &'a Path, variables: &'a [(OsString, OsString)]) -> Self {
        UserEnv {
            home,
            variables,
            cwd: Path::new(""),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&'a OsStr> {
        variable(self.variables, name)
    }

    /// Whether a variable whose name begins in one of these ways has a value.
    pub(crate) fn has_variable(&self, starts: &[&str]) -> bool {
        self.variables.iter().any(|(name, value)| {
            let name = name.as_encoded_bytes();
            !value.is_empty()
                && starts
                    .iter()
                    .any(|start| name.starts_with(start.as_bytes()))
        })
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
    pub env: &'a [(OsString, OsString)],
}

impl LaunchContext<'_> {
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        variable(self.env, name)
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

fn variable<'a>(variables: &'a [(OsString, OsString)], name: &str) -> Option<&'a OsStr> {
    Some(&variables.iter().rfind(|(key, _)| key == name)?.1)
}
