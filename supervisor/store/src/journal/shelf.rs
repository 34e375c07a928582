//! All the journals in the state folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{FOLDER, History, log};
use crate::Error;

impl History {
    /// `None` if the session changed nothing, or its journal has expired.
    pub fn of(state: &Path, session: &str) -> Result<Option<History>, Error> {
        History::read(&state.join(FOLDER).join(session), usize::MAX)
    }

    /// Every journal that can be read, newest first, without its paths and checkpoints.
    pub fn headings(state: &Path) -> Vec<History> {
        let headings = folders(state).filter_map(|folder| History::read(&folder, 1).ok()?);
        let mut headings = Vec::from_iter(headings);
        headings.sort_by_key(|heading| -heading.started);
        headings
    }

    pub fn is_being_written(&self) -> bool {
        is_locked(&self.folder)
    }
}

/// Removes the journals that were last written more than `keep` ago.
pub fn prune(state: &Path, keep: Duration) {
    for folder in folders(state) {
        let status = fs::metadata(folder.join(log::NAME)).or_else(|_| fs::metadata(&folder));
        let age = status
            .ok()
            .and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > keep) && !is_locked(&folder) {
            // The log goes first, so that nobody finds a journal with half of its copies.
            let _ = fs::remove_file(folder.join(log::NAME));
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn folders(state: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(state.join(FOLDER)).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

fn is_locked(folder: &Path) -> bool {
    File::open(folder)
        .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
