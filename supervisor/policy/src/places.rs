//! The folders of one session, as the rules need them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use zapbox_base::BuildOutputNames;

/// Where things are for one session. Every path is absolute and resolved.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub home: PathBuf,
    pub project: PathBuf,
    pub projects_root: Option<PathBuf>,
    /// The session's temp folder.
    pub temp: PathBuf,
    pub build_output: BuildOutputNames,
    /// The boundary.
    pub writable: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
    /// Readable although below a secret.
    pub opened: Vec<PathBuf>,
    /// zapbox's configuration and state.
    pub own: Vec<PathBuf>,
}

impl Places {
    /// The way to `path` from the project, or from the projects root if it lies in another one.
    pub(crate) fn within_project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut roots = [&self.project].into_iter().chain(&self.projects_root);
        roots
            .find_map(|root| path.strip_prefix(root).ok())
            .filter(|_| !self.is_temporary(path))
    }

    /// Whether a folder of this name holds what tools make: build output, or git's own files.
    pub(crate) fn is_generated(&self, name: &OsStr) -> bool {
        name == ".git" || self.build_output.contains(name)
    }

    /// Whether `path` lies in the temp folder, and not in a project or a home that lies there too.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let mut kept = [&self.home, &self.project]
            .into_iter()
            .chain(&self.projects_root);
        let overlaps = |kept: &PathBuf| {
            kept.starts_with(path) || (path.starts_with(kept) && kept.starts_with(&self.temp))
        };
        self.temp.is_absolute() && path.starts_with(&self.temp) && !kept.any(overlaps)
    }
}
