//! All the journals in one folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk::nanoseconds;
use crate::history::{History, is_locked};
use crate::record::LOG;
use crate::{Error, Journal, file_error};

pub struct Journals(pub PathBuf);

impl Journals {
    /// `cap` is the most that it may take, in bytes.
    pub fn create(&self, session: &str, project: &Path, cap: u64) -> Result<Journal, Error> {
        let folder = self.0.join(session);
        Journal::create(folder.clone(), project, None, cap).map_err(file_error(&folder))
    }

    /// The journal of an undo. It has no cap, or what a session made could be too large to undo.
    pub fn create_for_undo(
        &self,
        id: &str,
        undone: &History,
        back_to: usize,
    ) -> Result<Journal, Error> {
        let (folder, undoes) = (self.0.join(id), Some((undone.id.clone(), back_to)));
        Journal::create(folder.clone(), undone.project(), undoes, u64::MAX)
            .map_err(file_error(&folder))
    }

    /// `None` if the session changed nothing, or its journal has expired.
    pub fn read(&self, session: &str) -> Result<Option<History>, Error> {
        History::read(&self.0.join(session), usize::MAX)
    }

    pub fn ids(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }

    /// The latest session in `project` for which `is_wanted` holds. An undo is passed over, or asking
    /// twice would bring the changes back. A journal that cannot be read is not: it may be the one.
    pub fn latest(
        &self,
        project: &Path,
        is_wanted: impl Fn(&History) -> bool,
    ) -> Result<Option<History>, Error> {
        for (_, heading) in self.headings().into_iter().rev() {
            let heading = heading?;
            if heading.project() == project
                && heading.heading.undoes.is_none()
                && let Some(history) = self.read(&heading.id)?
                && is_wanted(&history)
            {
                return Ok(Some(history));
            }
        }
        Ok(None)
    }

    /// The undos of a session, and theirs in turn, oldest first.
    pub(crate) fn undos_of(&self, session: &History) -> Vec<History> {
        let mut undos: Vec<History> = Vec::new();
        for heading in self.headings().into_iter().filter_map(|(_, it)| it.ok()) {
            let undone = heading.heading.undoes.as_ref();
            if [session]
                .into_iter()
                .chain(&undos)
                .any(|it| Some(&it.id) == undone)
            {
                undos.extend(self.read(&heading.id).ok().flatten());
            }
        }
        undos
    }

    /// Removes the journals that were last written more than `keep` ago.
    pub fn prune(&self, keep: Duration) {
        for folder in self.ids().into_iter().map(|id| self.0.join(id)) {
            let status = fs::metadata(folder.join(LOG)).or_else(|_| fs::metadata(&folder));
            let age = status
                .ok()
                .and_then(|it| it.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > keep) && !is_locked(&folder) {
                // These go first, so that nobody finds a journal with half of its copies.
                for name in [crate::record::SUMMARY, LOG] {
                    let _ = fs::remove_file(folder.join(name));
                }
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    /// Each with its start, oldest first.
    fn headings(&self) -> Vec<(i128, Result<History, Error>)> {
        let heading = |id: String| {
            let folder = self.0.join(id);
            let heading = History::read(&folder, 1).transpose()?;
            let made = || Some(nanoseconds(fs::metadata(&folder).ok()?.modified().ok()?));
            let started = heading
                .as_ref()
                .map(|it| it.heading.started)
                .ok()
                .or_else(made)?;
            Some((started, heading))
        };
        let mut headings = Vec::from_iter(self.ids().into_iter().filter_map(heading));
        headings.sort_by_key(|(started, _)| *started);
        headings
    }
}
