//! The journal's folder: appending to the log, the files of content, and the room that they take.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;

use super::Unsaved;
use crate::disk::{Place, Stamp, sparse};
use crate::record::{Frames, Heading, LOG, MAGIC, Record, SUMMARY, Summary, content_name, encode};

/// However low the cap, the log has this much for its records.
const LEAST_ROOM: u64 = 64 << 10;
/// Dropped records are cleared out when they take this much, or as much as the rest.
const MOST_GARBAGE: u64 = 4 << 20;

/// A record or a file that the journal holds, and may drop.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub number: u64,
    in_log: u32,
    content: u64,
}

#[derive(Default)]
pub struct Log {
    folder: PathBuf,
    heading: Heading,
    cap: u64,
    /// Opened by the first change, so that a session which changes nothing pays nothing.
    file: Option<File>,
    length: u64,
    /// What the next write puts before its record.
    pending: Vec<u8>,
    next_number: u64,
    /// The bytes of content that count towards the cap, and those of them that have their own file.
    content: u64,
    copied: u64,
    files: HashMap<u64, PathBuf>,
    /// The deleted files that were moved here, by device and inode, and their sizes.
    pub linked: HashMap<(u64, u64), (Item, u64)>,
    pub linked_bytes: u64,
    dropped: HashSet<u64>,
    garbage: u64,
    pub needs_sync: bool,
    has_new_names: bool,
    was_synced: bool,
    has_overflowed: bool,
}

impl Log {
    pub fn new(folder: &Path, heading: Heading, cap: u64) -> Log {
        let mut pending = MAGIC.to_vec();
        encode(
            &(0u64, Record::Start(heading.clone())),
            &[],
            0,
            &mut pending,
        );
        Log {
            folder: folder.to_owned(),
            heading,
            cap,
            pending,
            next_number: 1,
            has_new_names: true,
            ..Log::default()
        }
    }

    /// Whether `size` more bytes of content leave the journal within `eighths` of its cap.
    pub fn has_room(&self, size: u64, eighths: u64) -> bool {
        let share = |cap: u64| cap / 8 * eighths;
        let all = self.length + self.pending.len() as u64 + self.copied;
        // An eighth is left for the records that close changes already begun.
        (size == 0 || self.content.saturating_add(size) <= share(self.cap))
            && all.saturating_add(size) <= share(self.cap.max(LEAST_ROOM)) / 8 * 7
    }

    pub fn require_room(&self, size: u64) -> Result<(), Unsaved> {
        match self.has_room(size, 8) {
            true => Ok(()),
            false => Err(Unsaved::Cap { cap: self.cap }),
        }
    }

    /// Adds a record, which the next flush writes.
    pub fn queue(&mut self, record: &Record) -> Item {
        self.queue_with(record, &[])
    }

    /// As [`Log::queue`], with `bytes` after the record.
    pub fn queue_with(&mut self, record: &Record, bytes: &[u8]) -> Item {
        let (number, start, salt) = (self.number(), self.pending.len(), self.heading.salt);
        encode(&(number, record), bytes, salt, &mut self.pending);
        self.content += bytes.len() as u64;
        Item {
            number,
            in_log: (self.pending.len() - start) as u32,
            content: bytes.len() as u64,
        }
    }

    pub fn write(&mut self, record: &Record) -> Result<Item, Unsaved> {
        self.append(|log| Ok(log.queue(record)))
    }

    /// Writes a record that only says what is not kept. Past the cap, one says that for all.
    pub fn note(&mut self, record: &Record) -> bool {
        let fits = self.has_room(0, 8);
        if fits {
            self.queue(record);
        } else if !std::mem::replace(&mut self.has_overflowed, true) {
            self.queue(&Record::Overflowed);
        }
        let _ = self.flush();
        fits
    }

    /// Runs `add`, and writes what it queues. If either fails, the log is as it was.
    pub fn append<T>(
        &mut self,
        add: impl FnOnce(&mut Log) -> Result<T, Unsaved>,
    ) -> Result<T, Unsaved> {
        let (queued, content, first) = (self.pending.len(), self.content, self.next_number);
        let added = add(self).and_then(|added| Ok(self.flush().map(|()| added)?));
        if added.is_err() {
            self.pending.truncate(queued);
            self.content = content;
            (first..self.next_number).for_each(|number| self.remove_file(number));
        }
        added
    }

    /// As [`Log::flush`], but a journal that holds no change stays off the disk.
    pub fn flush_if_begun(&mut self) {
        if self.length > 0 {
            // If this fails, the records go with the next one.
            let _ = self.flush();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        if self.length == 0 {
            self.summarise(false, Vec::new())?;
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(create(&self.folder.join(LOG))?),
        };
        if let Err(cause) = file.write_all_at(&self.pending, self.length) {
            let _ = file.set_len(self.length);
            return Err(cause);
        }
        self.length += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// Copies a file, sharing its blocks where the file system can.
    pub fn copy(&mut self, source: &File, size: u64, is_only_copy: bool) -> io::Result<Item> {
        let (number, modified) = (self.number(), source.metadata()?.modified()?);
        let path = self.folder.join(number.to_string());
        let copy = create(&path)?;
        self.files.insert(number, path);
        let fill = || {
            sparse::copy(source, 0..size, &copy)?;
            copy.set_modified(modified)?;
            is_only_copy.then(|| copy.sync_all()).transpose()
        };
        fill().inspect_err(|_| self.remove_file(number))?;
        self.has_new_names = true;
        Ok(self.count(number, size))
    }

    /// Gives a file that is about to lose its only name a name here.
    pub fn link(&mut self, path: &Path, stamp: &Stamp, counts: bool) -> io::Result<Item> {
        let (number, place) = (self.number(), Place::existing(path)?);
        let name = content_name(number, path, self.heading.project.as_ref());
        // The name is all the record that it needs, once the log itself is on disk.
        self.needs_sync |= name.is_none() || !self.was_synced;
        let link = self.folder.join(name.unwrap_or_else(|| number.to_string()));
        linkat(&place.folder, place.name, AT_FDCWD, &link, AtFlags::empty())?;
        self.files.insert(number, link);
        let item = self.count(number, if counts { stamp.size } else { 0 });
        self.linked.insert(stamp.inode(), (item, stamp.size));
        self.linked_bytes += stamp.size;
        Ok(item)
    }

    /// Takes back [`Log::link`], for a file that has not lost its name after all.
    pub fn unlink(&mut self, stamp: &Stamp) {
        if let Some((item, size)) = self.linked.remove(&stamp.inode()) {
            self.linked_bytes -= size;
            self.drop_items([item]);
        }
    }

    pub fn release_linked(&mut self) {
        let linked = std::mem::take(&mut self.linked);
        self.linked_bytes = 0;
        self.drop_items(linked.into_values().map(|(item, _)| item));
        self.flush_if_begun();
    }

    pub fn drop_items(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            if item.in_log > 0 {
                self.dropped.insert(item.number);
                self.garbage += u64::from(item.in_log);
                self.content -= item.content;
            } else if self.files.contains_key(&item.number) {
                self.remove_file(item.number);
                self.content -= item.content;
                self.copied -= item.content;
                self.queue(&Record::Dropped(item.number));
            }
        }
    }

    /// Rewrites the log without its dropped records, when that is worth it.
    pub fn tidy(&mut self) {
        let rest = self.length.saturating_sub(self.garbage);
        if self.garbage > MOST_GARBAGE.max(rest).min(self.cap.max(LEAST_ROOM) / 4) {
            let draft = self.folder.join("log.new");
            if self.flush().and_then(|()| self.rewrite(&draft)).is_err() {
                let _ = fs::remove_file(draft);
            }
            self.dropped.clear();
            self.garbage = 0;
        }
    }

    fn rewrite(&mut self, draft: &Path) -> io::Result<()> {
        let (path, start) = (self.folder.join(LOG), MAGIC.len() as u64);
        let (mut old, mut new) = (File::open(&path)?, BufWriter::new(create(draft)?));
        old.seek(SeekFrom::Start(start))?;
        let mut frames = Frames::new(BufReader::new(old), start);
        new.write_all(MAGIC)?;
        while let Some((number, _)) = frames.next::<u64>()? {
            frames.salt = self.heading.salt;
            if !self.dropped.contains(&number) {
                new.write_all(&frames.bytes)?;
            }
        }
        if frames.is_damaged || frames.offset != self.length {
            return Err(io::Error::other("a new log would hide the damage"));
        }
        let mut new = new.into_inner()?;
        new.sync_data()?;
        let length = new.stream_position()?;
        fs::rename(draft, path)?;
        (self.file, self.length, self.has_new_names) = (Some(new), length, true);
        Ok(())
    }

    pub fn sync_if_needed(&mut self) -> io::Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| self.needs_sync) else {
            return Ok(());
        };
        file.sync_data()?;
        let depth = if self.was_synced { 1 } else { 2 };
        for folder in self
            .folder
            .ancestors()
            .take(depth)
            .filter(|_| self.has_new_names)
        {
            File::open(folder)?.sync_all()?;
        }
        (self.needs_sync, self.has_new_names, self.was_synced) = (false, false, true);
        Ok(())
    }

    /// The summary names the first of the `changed` paths.
    pub fn finish(&mut self, changed: Vec<OsString>) -> io::Result<()> {
        if self.length == 0 {
            return Ok(());
        }
        self.queue(&Record::Finished);
        self.flush()?;
        self.needs_sync = true;
        self.sync_if_needed()?;
        let mut room = self.cap.max(LEAST_ROOM) / 16;
        let fits = |path: &OsString| {
            room = room.saturating_sub(path.len() as u64);
            room > 0
        };
        self.summarise(true, changed.into_iter().take_while(fits).collect())
    }

    fn summarise(&self, is_final: bool, paths: Vec<OsString>) -> io::Result<()> {
        let (heading, mut frame) = (self.heading.clone(), Vec::new());
        let summary = Summary {
            heading,
            is_final,
            paths,
        };
        encode(&summary, &[], 0, &mut frame);
        create(&self.folder.join(SUMMARY))?.write_all(&frame)
    }

    fn number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    fn count(&mut self, number: u64, content: u64) -> Item {
        self.content += content;
        self.copied += content;
        Item {
            number,
            in_log: 0,
            content,
        }
    }

    fn remove_file(&mut self, number: u64) {
        if let Some(path) = self.files.remove(&number) {
            let _ = fs::remove_file(path);
        }
    }
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600).open(path)
}
