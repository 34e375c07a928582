//! What zapbox takes from its surroundings. `cli` gathers it once and hands it down.

use std::io;
use std::path::{self, Path, PathBuf};

use crate::{Clock, Environment, Folders};

#[derive(Clone)]
pub struct Context {
    pub folders: Folders,
    /// The owner's variables, secrets included.
    pub env: Environment,
    /// The current folder, or the errno that says why there is none.
    pub cwd: Result<PathBuf, i32>,
    /// The system's folder for temporary files.
    pub temp: PathBuf,
    pub clock: Clock,
}

impl Context {
    /// With no variables, and the home folder as the current one.
    pub fn bare(folders: Folders) -> Context {
        Context {
            cwd: Ok(folders.home.clone()),
            folders,
            env: Environment::default(),
            temp: "/tmp".into(),
            clock: Clock::system(),
        }
    }

    pub fn current_dir(&self) -> io::Result<PathBuf> {
        self.cwd.clone().map_err(io::Error::from_raw_os_error)
    }

    /// `path` as the owner means it: `~` is the home folder, and a relative path starts here.
    pub fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        match self.folders.expand(path) {
            // `absolute` refuses an empty path, and only tidies one that is absolute already.
            path if path.is_absolute() || path.as_os_str().is_empty() => path::absolute(path),
            path => path::absolute(self.current_dir()?.join(path)),
        }
    }

    /// Only for a better message: it is the sandbox that closes zapbox's files to a session.
    pub fn is_in_session(&self) -> bool {
        self.env.get("ZAPBOX_SESSION").is_some()
    }
}
