//! The files that the session holds open for writing, until it is known what it left in them.
//!
//! Only the session's opens are counted, and every writer's closes. So more closes than opens mean
//! that another program wrote the file too, and then nobody can say whose change is whose.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use zapbox_sandbox::files::{Access, Closes, Watch, is_open};

use super::keep::Reading;
use crate::disk::{HARMLESS, Identity, Stamp, UNNOTICED, below, open, renamed, stamp_of};

/// The kernel reports a close a moment before it lets go of the file.
const CLOSING: Duration = Duration::from_millis(20);
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct OpenFiles {
    names: BTreeMap<PathBuf, Identity>,
    files: HashMap<Identity, OpenFile>,
    watched: HashMap<Watch, Identity>,
    /// Those that may have been closed, and when to look.
    due: HashMap<Identity, Instant>,
    /// Made for the first file, if the user's limits allow.
    closes: Option<Option<Arc<Closes>>>,
}

pub struct OpenFile {
    names: BTreeSet<PathBuf>,
    /// `None` if the user's limit on watches has been reached. Then it is looked at again and again.
    watch: Option<Watch>,
    pub opens: u32,
    closes: u32,
    last_close: Instant,
    not_before: Instant,
}

/// One look at a followed path, which serves to tell that it is closed and then to record it.
pub struct Look {
    pub file: Reading,
    /// Whether anyone has it open for writing. `None` if that cannot be told.
    pub is_written: Option<bool>,
}

impl Look {
    pub fn at(path: &Path) -> Look {
        let opened = open(path, HARMLESS | UNNOTICED).ok();
        let is_written = opened.as_ref().and_then(|it| is_open(it, Access::Writing));
        // Only now, so that the stamp of a closed file is its last.
        let stamp = opened.as_ref().map_or_else(|| stamp_of(path), Stamp::of);
        let mut file = Reading::of(stamp.unwrap_or_default());
        file.file = opened;
        Look { file, is_written }
    }
}

impl OpenFiles {
    pub fn has(&self, path: &Path) -> bool {
        self.names.contains_key(path)
    }

    pub fn has_any(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn is_at(&self, path: &Path, identity: Identity) -> bool {
        self.names.get(path) == Some(&identity)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.names.keys().cloned().collect()
    }

    pub fn closes(&self) -> Option<Arc<Closes>> {
        self.closes.clone().flatten()
    }

    /// Follows the file at `path`, which is not looked at until `not_before`.
    pub fn add(
        &mut self,
        path: &Path,
        pin: &File,
        identity: Identity,
        not_before: Instant,
    ) -> &mut OpenFile {
        let start = || Closes::new().ok().map(Arc::new);
        let closes = self.closes.get_or_insert_with(start);
        let file = self.files.entry(identity).or_insert_with(|| OpenFile {
            names: BTreeSet::new(),
            watch: closes.as_ref().and_then(|closes| closes.watch(pin).ok()),
            opens: 0,
            closes: 0,
            last_close: Instant::now(),
            not_before,
        });
        file.names.insert(path.to_owned());
        self.names.insert(path.to_owned(), identity);
        match file.watch {
            Some(watch) => drop(self.watched.insert(watch, identity)),
            None => drop(self.due.insert(identity, not_before)),
        }
        file
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        for path in Vec::from_iter(below(&self.names, from).cloned()) {
            if let Some(identity) = self.names.remove(&path)
                && let Some(file) = self.files.get_mut(&identity)
            {
                let new = renamed(&path, from, to);
                file.names.remove(&path);
                file.names.insert(new.clone());
                self.names.insert(new, identity);
            }
        }
    }

    /// The names of the files that may have been closed.
    pub fn take_due(&mut self) -> Vec<PathBuf> {
        if self.has_any() {
            self.count_closes();
        }
        let now = Instant::now();
        let due = self.due.extract_if(|_, at| *at <= now);
        let files = due.filter_map(|(identity, _)| self.files.get(&identity));
        files.flat_map(|file| file.names.clone()).collect()
    }

    /// Whether the session has closed a file that was due. `sessions` gives what its processes
    /// have open for writing, if that can be known.
    pub fn is_closed<'a>(
        &mut self,
        path: &Path,
        look: &Look,
        sessions: impl FnOnce() -> &'a Option<Vec<PathBuf>>,
    ) -> bool {
        let identity = look.file.state.stamp.identity;
        // A file that is no longer at `path` counts as closed.
        let Some(file) = self
            .files
            .get(&identity)
            .filter(|_| self.is_at(path, identity))
        else {
            return true;
        };
        let is_all_closed = file.watch.is_some() && file.closes >= file.opens;
        let pause = match look.is_written {
            Some(false) => return true,
            None => return is_all_closed,
            _ if file.watch.is_none() => CLOSING,
            _ if file.last_close.elapsed() < CLOSING => BETWEEN_LOOKS,
            // Someone has it open, and it may be the session no longer.
            _ => {
                let lacks_it = |open: &Vec<_>| !open.iter().any(|it| file.names.contains(it));
                return is_all_closed && sessions().as_ref().is_some_and(lacks_it);
            }
        };
        self.due.insert(identity, Instant::now() + pause);
        false
    }

    /// Whether someone else has written the file, or has had the chance, since the session opened
    /// it. The arguments are of a [`Look`], before which all closes that matter have been reported.
    pub fn is_shared(&mut self, path: &Path, identity: Identity, is_written: Option<bool>) -> bool {
        self.count_closes();
        let Some(file) = self
            .files
            .get(&identity)
            .filter(|_| self.is_at(path, identity))
        else {
            return self.has(path);
        };
        let since_close = file.last_close.elapsed();
        // Unwatched, a file that stayed open long may have had any writer.
        (file.watch.is_none() && since_close > LONGEST_WAIT)
            || file.closes > file.opens
            || (is_written == Some(true) && since_close >= CLOSING && file.closes == file.opens)
    }

    /// Stops following `path`.
    pub fn end(&mut self, path: &Path) {
        if let Some(identity) = self.names.remove(path)
            && let Some(file) = self.files.get_mut(&identity)
            && file.names.remove(path)
            && file.names.is_empty()
            && let Some(watch) = self.files.remove(&identity).and_then(|it| it.watch)
            && let Some(closes) = self.closes()
        {
            self.watched.remove(&watch);
            closes.unwatch(watch);
        }
    }

    pub fn count_closes(&mut self) {
        for watch in self.closes().iter().flat_map(|closes| closes.take()) {
            let Some(watch) = watch else {
                // The kernel has dropped some, so any file may be closed.
                let all = self.files.iter().map(|(id, file)| (*id, file.not_before));
                self.due.extend(all);
                continue;
            };
            if let Some(identity) = self.watched.get(&watch)
                && let Some(file) = self.files.get_mut(identity)
            {
                file.closes += 1;
                file.last_close = Instant::now();
                self.due.insert(*identity, file.not_before);
            }
        }
    }

    pub fn next_look(&self) -> Duration {
        let first = self.due.values().min();
        let left = first.map_or(LONGEST_WAIT, |at| at.duration_since(Instant::now()));
        left.clamp(BETWEEN_LOOKS, LONGEST_WAIT)
    }
}
