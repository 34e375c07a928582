//! What the profiles say about this machine when no session starts.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use zapbox_base::BuildOutputNames;

use crate::Error;
use crate::agent_dir::{Overrides, assignments};
use crate::catalog::Catalog;
use crate::places::Places;
use crate::secrets::Secrets;

/// The part of [`Resolved`](crate::Resolved) that a verdict needs.
#[derive(Debug)]
pub struct Survey {
    /// Resolved, present or absent. Every other agent's login is among them.
    pub secrets: Vec<PathBuf>,
    /// The agent's own folders, where it keeps such things as plans and notes.
    pub state: Vec<PathBuf>,
    pub build_output: BuildOutputNames,
}

/// Creates nothing, and none of the folders need exist. `config` is zapbox's configuration folder.
pub fn survey(
    home: &Path,
    config: &Path,
    agent: Option<&str>,
    agent_dirs: &Overrides,
    env: &[(OsString, OsString)],
) -> Result<Survey, Error> {
    let catalog = Catalog::load(config, OsStr::new(""), agent)?;
    let env = [&assignments(&catalog, agent_dirs), env].concat();
    let places = Places::new(home, &env, &catalog.session.places);
    Ok(Survey {
        secrets: Secrets::find(&catalog, &places).into_paths(),
        state: catalog
            .session
            .state
            .iter()
            .filter_map(|folder| places.current(folder))
            .collect(),
        build_output: catalog.session.build_output.iter().collect(),
    })
}
