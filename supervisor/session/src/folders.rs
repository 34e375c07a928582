//! Where zapbox keeps its own files.

use std::env;
use std::path::{Path, PathBuf};

use crate::Error;

/// Absolute, with links resolved as far as they exist, since that is how the kernel sees them.
#[derive(Clone)]
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl Folders {
    pub fn find() -> Result<Folders, Error> {
        let home = resolved(
            &env::home_dir()
                .filter(|home| home.is_absolute())
                .ok_or(Error::NoHome)?,
        );
        // The XDG specification has a relative path ignored.
        let own = |variable, default| {
            let base = env::var_os(variable)
                .map(PathBuf::from)
                .filter(|base| base.is_absolute());
            resolved(&base.unwrap_or_else(|| home.join(default)).join("zapbox"))
        };
        Ok(Folders {
            config: own("XDG_CONFIG_HOME", ".config"),
            state: own("XDG_STATE_HOME", ".local/state"),
            cache: own("XDG_CACHE_HOME", ".cache"),
            home,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// zapbox's configuration and state. The configuration file is often a link into a dotfiles folder.
    pub(crate) fn own(&self) -> Vec<PathBuf> {
        vec![
            self.config.clone(),
            resolved(&self.config_file()),
            self.state.clone(),
            // Other sessions use these when only this one has its XDG variables moved.
            resolved(&self.home.join(".config/zapbox")),
            resolved(&self.home.join(".local/state/zapbox")),
        ]
    }

    /// Reads a leading `~` as the home folder.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| path.to_owned(), |below| self.home.join(below))
    }
}

/// Resolves the deepest part of `path` that exists, and keeps the rest as it is.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(_), Some((parent, name))) => resolved(parent).join(name),
        (Err(_), None) => path.to_owned(),
    }
}
