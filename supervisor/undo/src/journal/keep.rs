//! Putting a file's content into the journal, in the cheapest way that is safe.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use zapbox_sandbox::files::{Access, is_open};

use super::log::{Item, Log};
use super::losses::SAMPLE;
use super::{Intent, Unsaved};
use crate::disk::{Shape, Stamp, content, entries, open_unlocking, stamp_of};
use crate::record::{INLINE, Kind, Record, State};
use crate::version::{LARGEST_DIGESTED, digest};

/// A file, as far as it has been read.
#[derive(Default)]
pub struct Reading {
    pub state: State,
    /// Its first bytes: all of them, if they fit into the log.
    pub start: Vec<u8>,
    /// Opened once, to be read, copied and asked about other holders.
    pub file: Option<File>,
}

impl Reading {
    pub fn of(stamp: Stamp) -> Reading {
        let mut it = Reading::default();
        it.state.stamp = stamp;
        it
    }

    /// Should a writer be at work on a small file, its size becomes the size read.
    pub fn read(&mut self, path: &Path) -> io::Result<()> {
        let stamp = self.state.stamp;
        let is_filled_file = stamp.shape() == Shape::File && stamp.size > 0;
        if is_filled_file && self.file.is_none() {
            self.file = Some(open_unlocking(path, &stamp, OFlag::O_RDONLY)?);
        }
        let content: Box<dyn Read> = match &self.file {
            _ if !stamp.has_content() => return Ok(()),
            Some(file) if is_filled_file => Box::new(file),
            _ => content(path, &stamp)?,
        };
        let mut content = content.take(stamp.size);
        self.start.reserve(stamp.size.min(INLINE) as usize);
        content.by_ref().take(INLINE).read_to_end(&mut self.start)?;
        if stamp.size <= INLINE {
            self.state.stamp.size = self.start.len() as u64;
        }
        if stamp.size <= LARGEST_DIGESTED {
            self.state.digest = Some(digest(self.start.as_slice().chain(content))?);
        }
        Ok(())
    }

    pub fn stamp_now(&self) -> Option<Stamp> {
        Stamp::of(self.file.as_ref()?).ok()
    }

    pub fn sample(&self) -> Box<[u8]> {
        self.start[..self.start.len().min(SAMPLE)].into()
    }

    /// Copies the content that was read, if there is any.
    pub fn copy(&mut self, log: &mut Log, is_only_copy: bool) -> io::Result<Option<Item>> {
        let item = match (self.state.stamp.content_size(), &self.file) {
            (0, _) => return Ok(None),
            (size, Some(file)) if size > INLINE => {
                let item = log.copy(file, size, is_only_copy)?;
                // A digest of other bytes than were copied would make the copy look damaged.
                if self.stamp_now() != Some(self.state.stamp) {
                    self.state.digest = None;
                }
                item
            }
            _ => log.queue_with(&Record::Content, &self.start),
        };
        log.needs_sync |= is_only_copy;
        self.state.content = Some(item.number);
        Ok(Some(item))
    }

    /// Keeps the content that was read, before `intent` destroys it.
    pub fn keep(
        &mut self,
        log: &mut Log,
        path: &Path,
        intent: Intent,
        is_older: bool,
    ) -> Result<Option<Item>, Unsaved> {
        let stamp = self.state.stamp;
        if intent != Intent::Unlink {
            log.require_room(stamp.content_size())?;
        }
        if intent != Intent::Write
            && stamp.links == 1
            // It keeps its mode in the journal, where it must be read.
            && stamp.mode & 0o400 != 0
            && let Some(file) = &self.file
            && is_open(file, Access::Any) == Some(false)
            && let Ok(item) = log.link(path, &stamp, intent == Intent::UnlinkOutput)
        {
            self.state.content = Some(item.number);
            return Ok(Some(item));
        }
        log.require_room(stamp.content_size())?;
        Ok(self.copy(log, is_older)?)
    }
}

/// After this many files have each needed a sync, the files beside the next are copied with it.
const SYNCS_BEFORE_SPARES: usize = 8;
const MOST_SPARES: usize = 4096;
const MOST_SPARE_BYTES: u64 = 16 << 20;

/// Files copied ahead of time, so that a formatter pays one sync for a folder and not for each file.
#[derive(Default)]
pub struct Spares {
    copies: HashMap<PathBuf, (State, Vec<Item>)>,
    folders: HashSet<PathBuf>,
    bytes: u64,
    /// Since the spares were last cleared.
    syncs: usize,
}

impl Spares {
    /// The copy of `path`, which is on disk already, if it is of this very content.
    pub fn take(&mut self, path: &Path, now: &State) -> Option<(State, Vec<Item>)> {
        let is_current = self.copies.get(path)?.0.digest == now.digest;
        is_current.then(|| self.copies.remove(path))?
    }

    /// `path` is about to cost a sync.
    pub fn copy_beside(
        &mut self,
        path: &Path,
        log: &mut Log,
        is_untouched: impl Fn(&Path) -> bool,
    ) {
        self.syncs += 1;
        let Some(folder) = path.parent().filter(|_| self.syncs > SYNCS_BEFORE_SPARES) else {
            return;
        };
        if self.copies.len().max(self.folders.len()) >= MOST_SPARES
            || self.bytes >= MOST_SPARE_BYTES
        {
            self.clear(log);
        }
        if !self.folders.insert(folder.to_owned()) {
            return;
        }
        // Tools go by the kind of file, and a `.env` beside the sources is better left uncopied.
        let is_alike = |other: &PathBuf| {
            other != path && other.extension() == path.extension() && is_untouched(other)
        };
        let others = entries(folder).unwrap_or_default();
        for other in others.into_iter().filter(is_alike).take(MOST_SPARES) {
            if self.bytes >= MOST_SPARE_BYTES || !log.has_room(INLINE, 2) {
                break;
            }
            let _ = log.append(|log| {
                let stamp = stamp_of(&other)?;
                if stamp.shape() == Shape::File && stamp.size <= INLINE {
                    let mut it = Reading::of(stamp);
                    it.read(&other)?;
                    let mut items = Vec::from_iter(it.copy(log, true)?);
                    let record = Record::Before((&other).into(), it.state, Kind::Spare);
                    items.push(log.queue(&record));
                    self.bytes += stamp.size;
                    self.copies.insert(other, (it.state, items));
                }
                Ok(())
            });
        }
    }

    pub fn clear(&mut self, log: &mut Log) {
        let copies = std::mem::take(self).copies;
        log.drop_items(copies.into_values().flat_map(|(_, items)| items));
    }
}
