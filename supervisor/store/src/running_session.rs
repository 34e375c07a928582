//! Finding and stopping a running session with no database, and with no write to the disk.
//!
//! Beside each session's wakeup lies a file that names its project.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use zapbox_base::paths;

use crate::{Error, wakeup};

pub struct Running {
    pub id: String,
    pub project: PathBuf,
    wakeup: PathBuf,
}

impl Running {
    /// The one whose id starts with `prefix`.
    pub fn named(state: &Path, prefix: &str) -> Result<Option<Running>, Error> {
        let mut all = Running::all(state);
        all.retain(|it| !prefix.is_empty() && it.id.starts_with(&prefix.to_ascii_lowercase()));
        match all.len() {
            0 | 1 => Ok(all.pop()),
            _ => Err(Error::Ambiguous {
                kind: "session",
                prefix: prefix.to_owned(),
            }),
        }
    }

    pub fn latest_in(state: &Path, project: &Path) -> Option<Running> {
        let all = Running::all(state).into_iter();
        all.filter(|it| it.project == project).max_by_key(|it| {
            let file = fs::metadata(it.wakeup.with_extension(wakeup::PROJECT));
            file.and_then(|file| file.modified()).ok()
        })
    }

    pub fn all(state: &Path) -> Vec<Running> {
        let folder = state.join(wakeup::FOLDER);
        let read = |name: OsString| {
            let wakeup = Some(folder.join(&name)).filter(|path| path.extension().is_none())?;
            let project = fs::read(wakeup.with_extension(wakeup::PROJECT)).ok()?;
            Some(Running {
                id: name.into_string().ok()?,
                project: OsString::from_vec(project).into(),
                wakeup,
            })
        };
        let sessions = paths::entries(&folder).into_iter().filter_map(read);
        sessions.filter(Running::is_alive).collect()
    }

    pub fn request_stop(&self) {
        wakeup::wake(&self.wakeup, wakeup::STOP);
    }

    pub fn is_alive(&self) -> bool {
        wakeup::is_held(&self.wakeup)
    }
}
