//! What the journal remembers of each path while it is written.
//!
//! Changes that follow each other with nobody else's in between form a run, of which only the two
//! ends are needed. The records in its middle are dropped, and so is a run from nothing to nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use zapbox_base::Clock;
use zapbox_git::revert::covers;
use zapbox_sandbox::Process;

use super::keep::{Reading, Spares};
use super::log::{Item, Log};
use super::losses::Losses;
use super::open_files::OpenFiles;
use crate::disk::Stamp;
use crate::record::{Kind, Move, State};

pub struct Writer {
    pub log: Log,
    pub clock: Clock,
    pub open: OpenFiles,
    pub losses: Losses,
    pub checkpoint: usize,
    pub keeps_messages: bool,
    /// The time in the last [`Record::Building`].
    pub building: i128,
    /// The process that is making a commit, and the label of the checkpoint that follows it.
    pub commit: Option<(Process, String)>,
    pub paths: BTreeMap<PathBuf, Touched>,
    pub spares: Spares,
    /// The changes that are about to be made.
    pub announced: Vec<(PathBuf, Announced)>,
    /// With false for a file that the session has just made, which is recorded as a change to `to`.
    pub announced_move: Option<(Move, bool)>,
    /// Whether the broker has caught up since the thread that follows closes last did.
    pub is_busy: bool,
}

pub enum Announced {
    Change,
    /// This file has been given a name in the journal, and is about to lose its own.
    Linked(Stamp),
    MetadataOfOpenFile,
}

pub struct Touched {
    pub is_older: bool,
    /// Whether someone else has changed it between the session's changes, or during one.
    pub is_shared: bool,
    /// Where an older file was before the session renamed it.
    pub origin: Option<Box<Path>>,
    pub run: Option<Box<Run>>,
}

impl Touched {
    pub fn new(is_older: bool) -> Touched {
        Touched {
            is_older,
            is_shared: false,
            origin: None,
            run: None,
        }
    }
}

pub struct Run {
    pub checkpoint: usize,
    pub kind: Kind,
    /// Whether it began where nothing was.
    pub is_new: bool,
    pub is_unchanged: bool,
    /// Its first records, and its latest, which the next change makes needless.
    pub first: Vec<Item>,
    pub latest: Vec<Item>,
    /// What the change that is under way began with, or else what the last one left.
    pub state: State,
    /// The start of that content, of an older file.
    pub sample: Box<[u8]>,
    pub command: Option<u32>,
    pub reread_at: Instant,
}

impl Writer {
    pub fn new(log: Log, clock: Clock) -> Writer {
        Writer {
            log,
            clock,
            open: OpenFiles::default(),
            losses: Losses::default(),
            checkpoint: 0,
            keeps_messages: true,
            building: 0,
            commit: None,
            paths: BTreeMap::new(),
            spares: Spares::default(),
            announced: Vec::new(),
            announced_move: None,
            is_busy: false,
        }
    }

    pub fn run(&self, path: &Path) -> Option<&Run> {
        self.paths.get(path)?.run.as_deref()
    }

    /// The next change to `path` then begins a run of its own.
    pub fn forget_run(&mut self, path: &Path) {
        if let Some(touched) = self.paths.get_mut(path) {
            touched.run = None;
        }
    }

    pub fn is_older(&self, path: &Path) -> bool {
        self.paths.get(path).is_none_or(|it| it.is_older)
    }

    /// Whether `now` is what the session last left at `path`.
    pub fn is_as_left(&self, path: &Path, now: &Stamp) -> bool {
        self.run(path)
            .is_some_and(|run| now.continues(&run.state.stamp))
    }

    pub fn mark_shared(&mut self, path: &Path) {
        if let Some(touched) = self.paths.get_mut(path) {
            touched.is_shared = true;
        }
    }

    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let is_gone = |path| self.run(path).is_some_and(|it| it.state.stamp.is_absent());
        let paths = self.paths.keys().map(PathBuf::as_path);
        paths.filter(move |path| self.is_older(path) || !is_gone(path))
    }

    pub fn catch_up(&mut self) {
        // Between an announcement and its change, the files are the broker's.
        if !self.announced.is_empty() || self.announced_move.is_some() {
            return;
        }
        self.settle_closed();
        if self.commit.as_ref().is_some_and(|(git, _)| !git.is_alive()) {
            self.end_commit();
        }
        self.log.flush_if_begun();
        self.log.tidy();
    }

    /// Runs `work` apart from the change that the broker may have under way.
    pub fn aside<T>(&mut self, work: impl FnOnce(&mut Writer) -> T) -> T {
        let announced = std::mem::take(&mut self.announced);
        let brokers = (announced, self.announced_move.take());
        let done = work(self);
        (self.announced, self.announced_move) = brokers;
        done
    }

    pub fn begin_run(
        &mut self,
        path: &Path,
        kind: Kind,
        held: Reading,
        first: Vec<Item>,
        command: Option<u32>,
    ) {
        let is_new = held.state.stamp.is_absent();
        let touched = self.paths.entry(path.to_owned());
        touched.or_insert(Touched::new(!is_new)).run = Some(Box::new(Run {
            checkpoint: self.checkpoint,
            kind,
            is_new: is_new && kind == Kind::Content,
            is_unchanged: true,
            first,
            latest: Vec::new(),
            state: held.state,
            sample: held.sample(),
            command,
            reread_at: Instant::now(),
        }));
    }
}

/// Whether git is undone by what this file held: a ref, a reflog or the index.
pub fn is_gits_state(path: &Path) -> bool {
    let is_git = |folder: &Path| folder.as_os_str().as_encoded_bytes().ends_with(b".git");
    let covers = |folder| path.strip_prefix(folder).is_ok_and(covers);
    path.extension().is_none_or(|it| it != "lock")
        && path.ancestors().any(is_git)
        && path.ancestors().skip(1).any(covers)
}
