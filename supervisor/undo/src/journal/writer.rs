//! What the journal remembers of each path while it is written.
//!
//! Changes that follow each other with nobody else's in between form a run, of which only the two
//! ends are needed. The records in its middle are dropped, and so is a run from nothing to nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use zapbox_sandbox::Process;

use super::keep::{Reading, Spares};
use super::log::{Item, Log};
use super::losses::{Losses, SAMPLE};
use super::open_files::OpenFiles;
use crate::disk::{Stamp, below, renamed};
use crate::record::{Kind, State};

pub struct Writer {
    pub log: Log,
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
    /// What has been announced, and whether it is a file that was moved into the journal.
    pub announced: Vec<(PathBuf, Option<Stamp>)>,
    pub announced_move: Option<Move>,
}

pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    pub is_exchange: bool,
    /// False for a file that the session has just made, which is recorded as a change to `to`.
    pub is_recorded: bool,
}

#[derive(Default)]
pub struct Touched {
    pub is_older: bool,
    /// Where an older file was before the session renamed it.
    pub origin: Option<Box<Path>>,
    pub run: Option<Box<Run>>,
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
    pub fn new(log: Log, own: Weak<Mutex<Writer>>) -> Writer {
        let catch_up = move || {
            let writer = own.upgrade()?;
            let mut writer = super::lock(&writer);
            writer.open.count_closes();
            writer.catch_up();
            Some(writer.open.next_look())
        };
        Writer {
            log,
            open: OpenFiles::new(Arc::new(catch_up)),
            losses: Losses::default(),
            checkpoint: 0,
            keeps_messages: true,
            building: 0,
            commit: None,
            paths: BTreeMap::new(),
            spares: Spares::default(),
            announced: Vec::new(),
            announced_move: None,
        }
    }

    pub fn is_older(&self, path: &Path) -> bool {
        self.paths.get(path).is_none_or(|it| it.is_older)
    }

    pub fn has(&self, path: &Path) -> bool {
        below(&self.paths, path).next().is_some()
    }

    pub fn origin(&self, path: &Path) -> Option<PathBuf> {
        let origin = |above| {
            Some(renamed(
                path,
                above,
                self.paths.get(above)?.origin.as_ref()?,
            ))
        };
        path.ancestors().find_map(origin)
    }

    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let is_gone = |it: &Touched| {
            it.run
                .as_ref()
                .is_some_and(|run| run.state.stamp.is_absent())
        };
        let lasting = self
            .paths
            .iter()
            .filter(move |(_, it)| it.is_older || !is_gone(it));
        lasting.map(|(path, _)| path.as_path())
    }

    pub fn catch_up(&mut self) {
        // Between an announcement and its change, the files are the broker's.
        if !self.announced.is_empty() || self.announced_move.is_some() {
            return;
        }
        for path in self.open.closed() {
            self.settle(&path);
        }
        if self.commit.as_ref().is_some_and(|(git, _)| !git.is_alive()) {
            self.end_commit();
        }
        self.log.flush_if_begun();
        self.log.tidy();
    }

    /// Runs `work` apart from the change that the broker may have under way.
    pub fn aside<T>(&mut self, work: impl FnOnce(&mut Writer) -> T) -> T {
        let brokers = (
            std::mem::take(&mut self.announced),
            self.announced_move.take(),
        );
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
        let touched = self
            .paths
            .entry(path.to_owned())
            .or_insert_with(|| Touched {
                is_older: !is_new,
                ..Touched::default()
            });
        touched.run = Some(Box::new(Run {
            checkpoint: self.checkpoint,
            kind,
            is_new: is_new && kind == Kind::Content,
            is_unchanged: true,
            first,
            latest: Vec::new(),
            state: held.state,
            sample: sample(&held),
            command,
            reread_at: Instant::now(),
        }));
    }
}

pub fn sample(file: &Reading) -> Box<[u8]> {
    file.start[..file.start.len().min(SAMPLE)].into()
}

/// Whether git is undone by what this file held: a ref, a reflog or the index.
pub fn is_gits_state(path: &Path) -> bool {
    let is_git = |folder: &Path| folder.as_os_str().as_encoded_bytes().ends_with(b".git");
    let covers = |folder| {
        path.strip_prefix(folder)
            .is_ok_and(zapbox_git::revert::covers)
    };
    path.extension().is_none_or(|it| it != "lock")
        && path.ancestors().any(is_git)
        && path.ancestors().skip(1).any(covers)
}
