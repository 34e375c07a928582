//! All the journals in one folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use zapbox_base::{Clock, paths};

use crate::disk::nanoseconds;
use crate::history::{History, is_locked, modified};
use crate::plan::changed_something;
use crate::record::{Heading, LOG, SUMMARY};
use crate::{Error, Journal, Plan, file_error};

pub struct Journals(pub PathBuf);

impl Journals {
    /// `cap` is the most that it may take, in bytes.
    pub fn create(
        &self,
        session: &str,
        project: &Path,
        cap: u64,
        clock: &Clock,
    ) -> Result<Journal, Error> {
        let heading = Heading {
            project: project.into(),
            ..Heading::default()
        };
        let folder = self.0.join(session);
        Journal::create(folder.clone(), heading, cap, clock).map_err(file_error(&folder))
    }

    /// The journal of an undo. It has no cap, or what a session made could be too large to undo.
    pub fn create_for_undo(&self, id: &str, plan: &Plan) -> Result<Journal, Error> {
        let heading = Heading {
            undoes: Some(plan.history.id.clone()),
            back_to: plan.options.checkpoint,
            ..plan.history.heading.clone()
        };
        let (folder, clock) = (self.0.join(id), &plan.context.clock);
        Journal::create(folder.clone(), heading, u64::MAX, clock).map_err(file_error(&folder))
    }

    /// `None` if the session changed nothing, or its journal has expired.
    pub fn read(&self, session: &str) -> Result<Option<History>, Error> {
        History::read(&self.0.join(session), usize::MAX)
    }

    pub fn ids(&self) -> Vec<String> {
        let names = paths::entries(&self.0).into_iter();
        names.filter_map(|name| name.into_string().ok()).collect()
    }

    /// The latest session that changed something in `project`. An undo is passed over, or asking
    /// twice would bring the changes back. A journal that cannot be read is not: it may be the one.
    pub fn latest(&self, project: &Path) -> Result<Option<History>, Error> {
        for heading in self.headings().rev() {
            let heading = heading?;
            if heading.project() == project
                && heading.heading.undoes.is_none()
                && let Some(history) = self.read(&heading.id)?.filter(changed_something)
            {
                return Ok(Some(history));
            }
        }
        Ok(None)
    }

    /// The undos of a session, and theirs in turn, oldest first.
    pub(crate) fn undos_of(&self, session: &History) -> Vec<History> {
        let mut undos: Vec<History> = Vec::new();
        for heading in self.headings().flatten() {
            if heading.undoes(session) || undos.iter().any(|undo| heading.undoes(undo)) {
                undos.extend(self.read(&heading.id).ok().flatten());
            }
        }
        undos
    }

    /// Removes the journals that were last written more than `keep` before `now`.
    pub fn prune(&self, keep: Duration, now: SystemTime) {
        let oldest = nanoseconds(now) - keep.as_nanos().cast_signed();
        for folder in self.ids().into_iter().map(|id| self.0.join(id)) {
            let written = modified(&folder.join(LOG)).or_else(|| modified(&folder));
            if written.is_some_and(|it| it < oldest) && !is_locked(&folder) {
                // These go first, so that nobody finds a journal with half of its copies.
                for name in [SUMMARY, LOG] {
                    let _ = fs::remove_file(folder.join(name));
                }
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    /// Each journal with only its heading read, oldest first.
    fn headings(&self) -> impl DoubleEndedIterator<Item = Result<History, Error>> {
        let dated = |id: String| {
            let folder = self.0.join(id);
            Some(match History::read(&folder, 1).transpose()? {
                Ok(history) => (history.heading.started, Ok(history)),
                unreadable => (modified(&folder)?, unreadable),
            })
        };
        let mut headings = Vec::from_iter(self.ids().into_iter().filter_map(dated));
        headings.sort_by_key(|(started, _)| *started);
        headings.into_iter().map(|(_, heading)| heading)
    }
}
