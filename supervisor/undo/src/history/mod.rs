//! A journal, read back.

mod format1;
mod format2;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::disk::nanoseconds;
use crate::record::{Frames, Heading, Kind, LOG, MAGIC, Move, SUMMARY, State, Summary, TOMBSTONE};
use crate::version::{Source, Version};
use crate::{Error, file_error};

#[derive(Default)]
pub struct History {
    pub id: String,
    pub(crate) folder: PathBuf,
    pub(crate) heading: Heading,
    /// The first is checkpoint 1, and 0 is the start.
    pub(crate) checkpoints: Vec<Checkpoint>,
    pub(crate) events: Vec<Event>,
    /// The tools' own folders that changed.
    pub(crate) unkept: BTreeSet<PathBuf>,
    /// The seconds in which those that the session made were changing, in order.
    pub(crate) building: Vec<i128>,
    pub(crate) has_overflowed: bool,
    pub(crate) is_running: bool,
    pub(crate) is_finished: bool,
    /// Whether records are missing, and then the paths that are known to have changed.
    pub(crate) damage: Option<BTreeSet<PathBuf>>,
    /// After this time no change is the session's. `None` if it runs, or died unseen.
    pub(crate) ended: Option<i128>,
    pub(crate) is_format_1: bool,
    /// By number, and those numbers that a record names.
    contents: HashMap<u64, Source>,
    recorded: HashSet<u64>,
}

pub struct Checkpoint {
    pub time: Option<i128>,
    pub label: String,
    /// How many events came before it.
    pub events: usize,
}

pub enum Event {
    Before(PathBuf, Version, Kind),
    /// True if another program wrote the file meanwhile.
    After(PathBuf, Version, bool),
    Moved(Move),
}

impl History {
    /// Reads up to `limit` records. `None` if nothing was ever written.
    pub(crate) fn read(folder: &Path, limit: usize) -> Result<Option<History>, Error> {
        let mut history = History {
            id: (folder.file_name().unwrap_or_default().to_string_lossy()).into_owned(),
            folder: folder.to_owned(),
            is_running: is_locked(folder),
            ..History::default()
        };
        // Before the log, which is then at least as far on.
        let summary = read_summary(folder);
        if let Some(summary) = &summary {
            history.heading = summary.heading.clone();
        }
        let (path, mut first_line) = (folder.join(LOG), Vec::new());
        let has_log = match File::open(&path).map(BufReader::new) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            log => {
                let mut log = log.map_err(file_error(&path))?;
                let read = (&mut log)
                    .take(MAGIC.len() as u64)
                    .read_to_end(&mut first_line);
                read.map_err(file_error(&path))?;
                history.is_format_1 = first_line == format1::MAGIC && summary.is_none();
                if history.is_format_1 {
                    format1::read(&mut history, log, limit);
                } else {
                    format2::read(&mut history, log, limit).map_err(file_error(&path))?;
                }
                true
            }
        };
        let tombstone = modified(&folder.join(TOMBSTONE));
        if history.heading.started == 0 {
            return match first_line.strip_prefix(b"zapbox journal ") {
                Some([b'3'..=b'9', ..]) => Err(Error::Newer(history.id)),
                // It died, or is at work, between making its log and writing it.
                _ if !has_log || history.is_running || tombstone.is_some() => Ok(None),
                _ => Err(Error::Unreadable(history.id)),
            };
        }
        history.ended = tombstone.or(modified(&path).filter(|_| history.is_finished));
        let was_finished = match &summary {
            Some(summary) => summary.is_final,
            // Format 1 cannot tell a cut from a death that nobody saw.
            None => history.is_format_1 && tombstone.is_none() && !history.is_running,
        };
        if limit == usize::MAX {
            if was_finished && !history.is_finished {
                history.damage.get_or_insert_default();
            }
            if let Some((named, summary)) = history.damage.as_mut().zip(summary) {
                named.extend(summary.paths.into_iter().map(PathBuf::from));
            }
            format2::add_unrecorded(&mut history);
        }
        Ok(Some(history))
    }

    pub fn project(&self) -> &Path {
        self.heading.project.as_ref()
    }

    pub(crate) fn undoes(&self, other: &History) -> bool {
        self.heading.undoes.as_ref() == Some(&other.id)
    }

    /// Whether a record is missing, or a copy is not what was kept. It reads them all.
    pub fn is_damaged(&self) -> bool {
        let is_unsound = |event: &Event| match event {
            Event::Before(_, kept, _) => {
                !matches!(kept.source, Source::Missing) && !kept.is_sound()
            }
            _ => false,
        };
        !self.is_running && (self.damage.is_some() || self.events.iter().any(is_unsound))
    }

    pub(crate) fn version(&self, state: &State) -> Version {
        let source = match state.content.map(|number| self.contents.get(&number)) {
            None => Source::Missing,
            Some(None) => Source::Damaged,
            Some(Some(source @ Source::Journal { file, offset: 0 })) => {
                // What is too large for a digest is known by its size and time.
                let is_dated = || modified(file) == Some(state.stamp.modified);
                match file.symlink_metadata() {
                    // An undo has moved it back.
                    Ok(status) if status.is_symlink() => Source::Missing,
                    Ok(_) if state.digest.is_some() || is_dated() => source.clone(),
                    _ => Source::Damaged,
                }
            }
            Some(Some(source)) => source.clone(),
        };
        Version::new(state.stamp, state.digest, source)
    }

    fn add_before(&mut self, path: impl Into<PathBuf>, held: Version, kind: Kind) {
        self.events.push(Event::Before(path.into(), held, kind));
    }

    fn add_after(&mut self, path: impl Into<PathBuf>, left: Version, is_shared: bool) {
        self.events.push(Event::After(path.into(), left, is_shared));
    }

    fn add_checkpoint(&mut self, time: Option<i128>, label: String) {
        let events = self.events.len();
        self.checkpoints.push(Checkpoint {
            time,
            label,
            events,
        });
    }
}

fn read_summary(folder: &Path) -> Option<Summary> {
    let file = BufReader::new(File::open(folder.join(SUMMARY)).ok()?);
    Some(Frames::new(file, 0).next().ok()??.0)
}

pub fn modified(path: &Path) -> Option<i128> {
    Some(nanoseconds(fs::metadata(path).ok()?.modified().ok()?))
}

pub fn is_locked(folder: &Path) -> bool {
    File::open(folder)
        .is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
