//! A journal, read back.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use super::record::{HEAD, MAGIC, Record};
use super::stamp::nanoseconds;
use super::{Kept, Shape, Stamp, TOMBSTONE, log};
use crate::{Error, file_error};

#[derive(Default)]
pub struct History {
    pub id: String,
    pub folder: PathBuf,
    pub project: PathBuf,
    /// In nanoseconds since 1970, like the times of a stamp.
    pub started: i128,
    /// Set if this is the journal of an undo.
    pub undoes: Option<String>,
    /// The labels. The first is checkpoint 1, and 0 is the start.
    pub checkpoints: Vec<String>,
    pub paths: BTreeMap<PathBuf, Trail>,
    /// Whether every path has its `left`. If not, the writer is at work or has died.
    pub is_finished: bool,
    /// When the last record was written.
    pub written: i128,
    pub tombstone: Option<i128>,
    /// Where the last whole record ends.
    pub(super) length: u64,
}

#[derive(Default)]
pub struct Trail {
    /// Oldest first.
    versions: Vec<Version>,
    pub left: Option<Stamp>,
}

struct Version {
    checkpoint: usize,
    offset: u64,
    /// `None` if it went unsaved.
    kept: Option<Kept>,
}

impl History {
    /// Reads up to `limit` records, and ignores a torn last one. `None` if there is no log.
    pub(super) fn read(folder: &Path, limit: usize) -> Result<Option<History>, Error> {
        let path = folder.join(log::NAME);
        let mut log = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            log => BufReader::new(log.map_err(file_error(&path))?),
        };
        let time = |path: &Path| fs::metadata(path)?.modified().map(nanoseconds);
        let mut history = History {
            id: (folder.file_name().unwrap_or_default().to_string_lossy()).into_owned(),
            folder: folder.to_owned(),
            written: time(&path).map_err(file_error(&path))?,
            tombstone: time(&folder.join(TOMBSTONE)).ok(),
            length: MAGIC.len() as u64,
            ..History::default()
        };
        let mut bytes = Vec::new();
        let mut next = |length: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            let read = log.by_ref().take(length as u64).read_to_end(bytes);
            read.map(|read| read == length).map_err(file_error(&path))
        };
        if next(MAGIC.len(), &mut bytes)? && bytes != MAGIC {
            return Err(Error::Journal(path));
        }
        for _ in 0..limit {
            // A machine that lost power can leave zeros at the end.
            let (true, &[tag @ 1..=u8::MAX, a, b, c, d]) = (next(HEAD, &mut bytes)?, &bytes[..])
            else {
                break;
            };
            if !next(u32::from_le_bytes([a, b, c, d]) as usize, &mut bytes)? {
                break;
            }
            let record = Record::decode(tag, &bytes).ok_or_else(|| Error::Journal(path.clone()))?;
            history.add(record, (HEAD + bytes.len()) as u64);
        }
        Ok(Some(history).filter(|history| history.started != 0))
    }

    fn add(&mut self, record: Record, size: u64) {
        let offset = self.length;
        self.length += size;
        let (path, kept) = match record {
            Record::Kept(path, stamp, _) => (path, Some(Kept::new(stamp, offset, self.length))),
            Record::Skipped(path) => (path, None),
            Record::Start {
                time,
                project,
                undoes,
            } => {
                (self.started, self.project) = (time, project.to_owned());
                self.undoes = (!undoes.is_empty()).then(|| undoes.to_owned());
                return;
            }
            Record::Checkpoint(label) => return self.checkpoints.push(label.to_owned()),
            Record::Left(path, stamp) => {
                return self.paths.entry(path.to_owned()).or_default().left = Some(stamp);
            }
            Record::Finished => return self.is_finished = true,
        };
        let trail = self.paths.entry(path.to_owned()).or_default();
        trail.left = None;
        trail.versions.push(Version {
            checkpoint: self.checkpoints.len(),
            offset,
            kept,
        });
    }

    /// What each path that changed after a checkpoint held at it. `None` if it went unsaved.
    pub fn at(&self, checkpoint: usize) -> BTreeMap<&Path, Option<Kept>> {
        let mut firsts = Vec::from_iter(self.paths.iter().filter_map(|(path, trail)| {
            let mut versions = trail.versions.iter();
            let first = versions.find(|version| version.checkpoint >= checkpoint)?;
            Some((path.as_path(), first))
        }));
        firsts.sort_by_key(|(_, version)| version.offset);
        // A file with several names may have been written through one before another was kept.
        let mut shared = HashMap::new();
        let mut earliest = |kept: Kept| {
            if kept.stamp.shape() == Shape::File && kept.stamp.links > 1 {
                shared.entry(kept.stamp.identity).or_insert(kept);
            }
            shared.get(&kept.stamp.identity).copied().unwrap_or(kept)
        };
        let held = firsts.into_iter();
        held.map(|(path, version)| (path, version.kept.map(&mut earliest)))
            .collect()
    }
}
