//! Where zapbox keeps its own files.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::paths::{expand_home, resolve};

#[derive(Debug, thiserror::Error)]
#[error("cannot tell where your home folder is; set HOME")]
pub struct NoHome;

// Below the home folder, unless an XDG variable moves them.
const CONFIG: &str = ".config/zapbox";
const STATE: &str = ".local/state/zapbox";
const CACHE: &str = ".cache/zapbox";
const DATA: &str = ".local/share/zapbox";

const CONFIG_FILE: &str = "config.toml";

/// Absolute, with links resolved as far as they exist, since that is how the kernel sees them.
#[derive(Clone)]
pub struct Folders {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
    /// Holds the projects' private homes.
    pub data: PathBuf,
}

impl Folders {
    pub fn find() -> Result<Folders, NoHome> {
        let home = resolve(
            &env::home_dir()
                .filter(|home| home.is_absolute())
                .ok_or(NoHome)?,
        );
        // The XDG specification has a relative path ignored.
        let own = |variable, default| {
            let base = env::var_os(variable)
                .map(PathBuf::from)
                .filter(|base| base.is_absolute());
            match base {
                Some(base) => resolve(&base.join("zapbox")),
                None => resolved_below(&home, default),
            }
        };
        Ok(Folders {
            config: own("XDG_CONFIG_HOME", CONFIG),
            state: own("XDG_STATE_HOME", STATE),
            cache: own("XDG_CACHE_HOME", CACHE),
            data: own("XDG_DATA_HOME", DATA),
            home,
        })
    }

    pub fn journals(&self) -> PathBuf {
        self.state.join("journal")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join(CONFIG_FILE)
    }

    /// zapbox's configuration and state. The configuration file is often a link into a dotfiles folder.
    pub fn own(&self) -> Vec<PathBuf> {
        vec![
            self.config.clone(),
            resolved_below(&self.config, CONFIG_FILE),
            self.state.clone(),
            // Other sessions use these when only this one has its XDG variables moved.
            resolved_below(&self.home, CONFIG),
            resolved_below(&self.home, STATE),
        ]
    }

    /// Reads a leading `~` as the home folder.
    pub fn expand(&self, path: &Path) -> PathBuf {
        expand_home(path, &self.home)
    }
}

/// [`resolve`], for plain `names` below a `folder` that is resolved already and need not be walked again.
fn resolved_below(folder: &Path, names: &str) -> PathBuf {
    let path = folder.join(names);
    let may_be_link = |step: &Path| match fs::read_link(step) {
        Ok(_) => true,
        // EINVAL: it is there, and is no link.
        Err(cause) => !matches!(
            cause.kind(),
            io::ErrorKind::InvalidInput | io::ErrorKind::NotFound
        ),
    };
    if path
        .ancestors()
        .take_while(|step| *step != folder)
        .any(may_be_link)
    {
        resolve(&path)
    } else {
        path
    }
}
