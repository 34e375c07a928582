//! Appending to the log, and finding kept content in it again.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::record::{INLINE, Record};
use super::{Place, Shape, Stamp, sparse};

pub(super) const NAME: &str = "log";

/// What a path held, and where its content is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kept {
    pub stamp: Stamp,
    /// The offset of the content in the log, or else the name of its own file.
    pub(super) at: u64,
}

impl Kept {
    /// Of a record that lies between these offsets.
    pub(super) fn new(stamp: Stamp, start: u64, end: u64) -> Kept {
        let mut kept = Kept { stamp, at: start };
        if kept.size() <= INLINE {
            kept.at = end.saturating_sub(kept.size());
        }
        kept
    }

    fn size(&self) -> u64 {
        match self.stamp.shape() {
            Shape::File | Shape::Link => self.stamp.size,
            _ => 0,
        }
    }

    /// A file's bytes or a link's target, from the journal in `folder`.
    pub fn content(&self, folder: &Path) -> io::Result<io::Take<File>> {
        let (path, at) = match self.size() {
            ..=INLINE => (folder.join(NAME), self.at),
            _ => (folder.join(self.at.to_string()), 0),
        };
        let mut file = File::open(path)?;
        if file.metadata()?.len().saturating_sub(at) < self.size() {
            return Err(io::Error::other("the journal's copy is cut short"));
        }
        file.seek(SeekFrom::Start(at))?;
        Ok(file.take(self.size()))
    }
}

pub(super) struct Log {
    folder: PathBuf,
    /// Opened by the first record, so that a session which changes nothing pays nothing.
    file: Option<File>,
    length: u64,
    /// What the next write puts before its record.
    pending: Vec<u8>,
}

impl Log {
    /// Whatever the file holds after `length` is a torn record, and goes.
    pub(super) fn new(folder: &Path, length: u64, pending: Vec<u8>) -> Log {
        Log {
            folder: folder.to_owned(),
            file: None,
            length,
            pending,
        }
    }

    /// Adds a record that is written with the next one.
    pub(super) fn queue(&mut self, record: &Record) {
        record.encode(&mut self.pending);
    }

    /// One write. If it fails the log is as it was.
    pub(super) fn append(&mut self, record: &Record) -> io::Result<()> {
        let queued = self.pending.len();
        self.queue(record);
        self.flush().inspect_err(|_| self.pending.truncate(queued))
    }

    /// Writes what is queued, or else keeps it queued.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => {
                let file = create(&self.folder.join(NAME), self.length)?;
                self.file.insert(file)
            }
        };
        if let Err(cause) = file.write_all_at(&self.pending, self.length) {
            // Opening it again cuts off what was written in part.
            self.file = None;
            return Err(cause);
        }
        self.length += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// Copies what is at `place`. Should a writer be at work there, the size kept is the size read.
    pub(super) fn keep(&mut self, path: &Path, place: &Place, stamp: Stamp) -> io::Result<Kept> {
        let start = self.length + self.pending.len() as u64;
        let mut kept = Kept { stamp, at: start };
        let mut inline = Vec::with_capacity(kept.size().min(INLINE) as usize);
        if kept.size() > INLINE {
            let copy = self.folder.join(start.to_string());
            let saved = self.keep_apart(path, place, stamp, &copy);
            if saved.is_err() {
                let _ = fs::remove_file(copy);
            }
            return saved.map(|()| kept);
        }
        (place.content(&stamp)?.take(kept.size())).read_to_end(&mut inline)?;
        kept.stamp.size = inline.len() as u64;
        self.append(&Record::Kept(path, kept.stamp, &inline))?;
        Ok(Kept::new(kept.stamp, start, self.length))
    }

    fn keep_apart(
        &mut self,
        path: &Path,
        place: &Place,
        stamp: Stamp,
        copy: &Path,
    ) -> io::Result<()> {
        let source = place.open_unlocking(&stamp, OFlag::O_RDONLY)?;
        sparse::copy(source.take(stamp.size), &create(copy, 0)?)?;
        self.append(&Record::Kept(path, stamp, &[]))
    }
}

fn create(path: &Path, length: u64) -> io::Result<File> {
    let mut options = OpenOptions::new();
    let file = options.write(true).create(true).mode(0o600).open(path)?;
    if file.metadata()?.len() > length {
        file.set_len(length)?;
    }
    Ok(file)
}
