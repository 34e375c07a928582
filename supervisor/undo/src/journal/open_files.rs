//! The files that the session holds open for writing, until it is known what it left in them.
//!
//! Only the session's opens are counted, and every writer's closes. So more closes than opens mean
//! that another program wrote the file too, and then nobody can say whose change is whose.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use zapbox_sandbox::files::{Access, Closes, Watch};

use super::open_by_processes;
use crate::disk::{Identity, PIN, Place, below, renamed, stamp_of};

/// The kernel reports a close a moment before it lets go of the file.
const CLOSING: Duration = Duration::from_millis(20);
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Records what has been closed, and returns how long to wait. `None` once the journal is gone.
pub type CatchUp = Arc<dyn Fn() -> Option<Duration> + Send + Sync>;

pub struct OpenFiles {
    names: BTreeMap<PathBuf, Identity>,
    files: HashMap<Identity, OpenFile>,
    watched: HashMap<Watch, Identity>,
    /// Those that may have been closed, and when to look.
    due: HashMap<Identity, Instant>,
    /// Made, with its thread, for the first file.
    closes: Option<Option<Arc<Closes>>>,
    catch_up: CatchUp,
}

struct OpenFile {
    names: BTreeSet<PathBuf>,
    /// `None` if the user's limit on watches has been reached. Then it is looked at again and again.
    watch: Option<Watch>,
    opens: u32,
    closes: u32,
    last_close: Instant,
    not_before: Instant,
}

impl OpenFiles {
    pub fn new(catch_up: CatchUp) -> OpenFiles {
        OpenFiles {
            names: BTreeMap::new(),
            files: HashMap::new(),
            watched: HashMap::new(),
            due: HashMap::new(),
            closes: None,
            catch_up,
        }
    }

    pub fn has(&self, path: &Path) -> bool {
        self.names.contains_key(path)
    }

    pub fn is_at(&self, path: &Path, identity: Identity) -> bool {
        self.names.get(path) == Some(&identity)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.names.keys().cloned().collect()
    }

    /// The session has opened the file at `path`. It is not looked at until `not_before`.
    pub fn add(
        &mut self,
        path: &Path,
        place: &Place,
        identity: Identity,
        opens: u32,
        not_before: Instant,
    ) {
        let closes = self
            .closes
            .get_or_insert_with(|| start(self.catch_up.clone()));
        let file = self.files.entry(identity).or_insert_with(|| {
            let pin = place.open(PIN).ok();
            OpenFile {
                names: BTreeSet::new(),
                watch: (closes.as_ref().zip(pin)).and_then(|(closes, pin)| closes.watch(&pin).ok()),
                opens: 0,
                closes: 0,
                last_close: Instant::now(),
                not_before,
            }
        });
        file.opens += opens;
        file.names.insert(path.to_owned());
        self.names.insert(path.to_owned(), identity);
        match file.watch {
            Some(watch) => drop(self.watched.insert(watch, identity)),
            None => drop(self.due.insert(identity, not_before)),
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        for path in Vec::from_iter(below(&self.names, from).cloned()) {
            let (new, identity) = (renamed(&path, from, to), self.names.remove(&path));
            if let Some((identity, file)) =
                identity.and_then(|it| Some((it, self.files.get_mut(&it)?)))
            {
                file.names.remove(&path);
                file.names.insert(new.clone());
                self.names.insert(new, identity);
            }
        }
    }

    /// The names of the files that the session has closed. [`OpenFiles::end`] must follow for each.
    pub fn closed(&mut self) -> Vec<PathBuf> {
        if !self.files.is_empty() {
            self.count_closes();
        }
        let (now, mut closed) = (Instant::now(), Vec::new());
        let mut sessions = None;
        for (identity, _) in Vec::from_iter(self.due.extract_if(|_, at| *at <= now)) {
            let Some(file) = self.files.get(&identity) else {
                continue;
            };
            let is_all_closed = file.watch.is_some() && file.closes >= file.opens;
            let is_closed = match file.names.first().and_then(|path| is_open(path, identity)) {
                Some(false) => true,
                None => is_all_closed,
                _ if file.watch.is_none() || now < file.last_close + CLOSING => {
                    let pause = if file.watch.is_some() {
                        BETWEEN_LOOKS
                    } else {
                        CLOSING
                    };
                    self.due.insert(identity, now + pause);
                    false
                }
                // Someone has it open, and it may be the session no longer.
                Some(true) if is_all_closed => {
                    let (open, is_all) =
                        sessions.get_or_insert_with(open_by_processes::open_for_writing);
                    *is_all && !open.iter().any(|path| file.names.contains(path))
                }
                Some(true) => false,
            };
            closed.extend(file.names.iter().filter(|_| is_closed).cloned());
        }
        closed
    }

    /// Whether someone else has written the file, or has had the chance, since the session opened it.
    pub fn is_shared(&mut self, path: &Path) -> bool {
        let Some(&identity) = self.names.get(path) else {
            return false;
        };
        let is_open = is_open(path, identity) == Some(true);
        self.count_closes();
        let is_replaced = !stamp_of(path).is_ok_and(|now| now.identity == identity);
        is_replaced
            || self.files.get(&identity).is_some_and(|file| {
                let is_closing = file.last_close.elapsed() < CLOSING;
                // Unwatched, a file that stayed open long may have had any writer.
                let is_unknown = file.watch.is_none() && file.last_close.elapsed() > LONGEST_WAIT;
                is_unknown
                    || file.closes > file.opens
                    || (is_open && !is_closing && file.closes == file.opens)
            })
    }

    /// Stops following `path`.
    pub fn end(&mut self, path: &Path) {
        let Some(identity) = self.names.remove(path) else {
            return;
        };
        if self
            .files
            .get_mut(&identity)
            .is_some_and(|it| it.names.remove(path) && it.names.is_empty())
            && let Some(OpenFile {
                watch: Some(watch), ..
            }) = self.files.remove(&identity)
            && let Some(Some(closes)) = &self.closes
        {
            self.watched.remove(&watch);
            closes.unwatch(watch);
        }
    }

    pub fn count_closes(&mut self) {
        let Some(Some(closes)) = &self.closes else {
            return;
        };
        for watch in closes.take() {
            let Some(watch) = watch else {
                self.due.extend(
                    self.files
                        .iter()
                        .map(|(identity, file)| (*identity, file.not_before)),
                );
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
        let left = self
            .due
            .values()
            .min()
            .map(|at| at.saturating_duration_since(Instant::now()));
        left.unwrap_or(LONGEST_WAIT)
            .clamp(BETWEEN_LOOKS, LONGEST_WAIT)
    }
}

/// A file that is no longer at `path` counts as closed.
fn is_open(path: &Path, identity: Identity) -> Option<bool> {
    match Place::find(path) {
        Ok(Some(place)) if place.stamp().is_ok_and(|now| now.identity == identity) => {
            place.is_open(Access::Writing)
        }
        _ => Some(false),
    }
}

/// Starts the thread that records a close while the session makes no other change.
fn start(catch_up: CatchUp) -> Option<Arc<Closes>> {
    let closes = Closes::new().ok().map(Arc::new);
    let threads = closes.clone();
    let follow = move || {
        while let Some(pause) = catch_up() {
            match &threads {
                Some(closes) => closes.wait(pause),
                None => thread::sleep(pause.min(CLOSING)),
            }
        }
    };
    // With no thread, the next change or the session's end does its work.
    let _ = thread::Builder::new().spawn(follow);
    closes
}
