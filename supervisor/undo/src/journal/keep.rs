//! Putting a file's content into the journal, in the cheapest way that is safe.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zapbox_sandbox::files::Access;

use super::log::{Item, Log};
use super::{Intent, Unsaved};
use crate::disk::{Place, Shape, Stamp, entries};
use crate::record::{INLINE, Kind, Name, Record, State};
use crate::version::{LARGEST_DIGESTED, digest};

/// A file as it was read.
#[derive(Default)]
pub struct Reading {
    pub state: State,
    /// Its first bytes: all of them, if they fit into the log.
    pub start: Vec<u8>,
}

impl Reading {
    /// Without content.
    pub fn of(stamp: Stamp) -> Reading {
        Reading {
            state: State {
                stamp,
                ..State::default()
            },
            start: Vec::new(),
        }
    }

    /// Should a writer be at work on a small file, its size is the size read.
    pub fn new(place: &Place, stamp: Stamp) -> io::Result<Reading> {
        let mut it = Reading::of(stamp);
        if !stamp.has_content() {
            return Ok(it);
        }
        let mut content = place.content(&stamp)?.take(stamp.size);
        it.start.reserve(stamp.size.min(INLINE) as usize);
        content.by_ref().take(INLINE).read_to_end(&mut it.start)?;
        if stamp.size <= INLINE {
            it.state.stamp.size = it.start.len() as u64;
        }
        if stamp.size <= LARGEST_DIGESTED {
            it.state.digest = Some(digest(it.start.as_slice().chain(content))?);
        }
        Ok(it)
    }

    /// Copies the content, if there is any.
    pub fn copy(
        &mut self,
        log: &mut Log,
        place: &Place,
        is_only_copy: bool,
    ) -> io::Result<Option<Item>> {
        let item = match self.state.stamp.content_size() {
            0 => return Ok(None),
            1..=INLINE => log.queue(&Record::Content, &self.start),
            _ => {
                let item = log.copy(place, &self.state.stamp, is_only_copy)?;
                // A digest of other bytes than were copied would make the copy look damaged.
                if place.stamp()? != self.state.stamp {
                    self.state.digest = None;
                }
                item
            }
        };
        log.needs_sync |= is_only_copy;
        self.state.content = Some(item.number);
        Ok(Some(item))
    }

    /// Keeps the content before `intent` destroys it.
    pub fn keep(
        &mut self,
        log: &mut Log,
        place: &Place,
        path: &Path,
        intent: Intent,
        is_older: bool,
    ) -> Result<Option<Item>, Unsaved> {
        let stamp = self.state.stamp;
        if intent != Intent::Unlink {
            log.require_room(stamp.content_size())?;
        }
        if intent != Intent::Write
            && (stamp.shape(), stamp.links) == (Shape::File, 1)
            && stamp.size > 0
            && place.is_open(Access::Any) == Some(false)
            && let Ok(item) = log.link(place, path, &stamp, intent == Intent::UnlinkOutput)
        {
            self.state.content = Some(item.number);
            return Ok(Some(item));
        }
        log.require_room(stamp.content_size())?;
        Ok(self.copy(log, place, is_older)?)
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
        let is_alike = |other: &PathBuf| other != path && other.extension() == path.extension();
        let others = entries(folder)
            .unwrap_or_default()
            .into_iter()
            .filter(is_alike);
        for other in others.filter(|other| is_untouched(other)).take(MOST_SPARES) {
            if self.bytes >= MOST_SPARE_BYTES || !log.has_room(INLINE, 2) {
                break;
            }
            let _ = log.append(|log| {
                let place = Place::existing(&other)?;
                let stamp = place.stamp()?;
                if stamp.shape() == Shape::File && stamp.size <= INLINE {
                    let mut it = Reading::new(&place, stamp)?;
                    let mut items = Vec::from_iter(it.copy(log, &place, true)?);
                    let record = Record::Before(Name(other.clone()), it.state, Kind::Spare);
                    items.push(log.queue(&record, &[]));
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
