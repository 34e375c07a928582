//! What a path held at some moment, and where that content can be read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use sha2::{Digest as _, Sha256};

use crate::disk::{Stamp, content, stamp_of};

pub type Digest = [u8; 32];

/// A larger file is known by its size and times, so that no change waits long for its digest.
pub const LARGEST_DIGESTED: u64 = 64 << 20;
/// A larger file is neither merged nor shown line by line.
pub const LARGEST_TEXT: u64 = 8 << 20;

#[derive(Clone, Debug, Default)]
pub struct Version {
    pub stamp: Stamp,
    pub digest: Option<Digest>,
    pub source: Source,
}

#[derive(Clone, Debug, Default)]
pub enum Source {
    /// It was not kept.
    #[default]
    Missing,
    /// It was kept, and the journal has lost it.
    Damaged,
    /// At offset 0 the content is the whole file.
    Journal {
        file: Rc<Path>,
        offset: u64,
    },
    Workspace(Rc<Path>),
    Bytes(Rc<[u8]>),
}

impl Version {
    pub fn new(stamp: Stamp, digest: Option<Digest>, source: Source) -> Version {
        Version {
            stamp,
            digest,
            source,
        }
    }

    /// What is at `path` now.
    pub fn at(path: &Path) -> io::Result<Version> {
        let source = Source::Workspace(path.into());
        Ok(Version::new(stamp_of(path)?, None, source))
    }

    /// A new file, held in memory.
    pub fn of_bytes(bytes: Vec<u8>, mode: u32, modified: i128) -> Version {
        let stamp = Stamp {
            mode,
            size: bytes.len() as u64,
            links: 1,
            modified,
            ..Stamp::default()
        };
        let digest = Sha256::digest(&bytes).into();
        Version::new(stamp, Some(digest), Source::Bytes(bytes.into()))
    }

    /// Whether [`Version::of_bytes`] made it.
    pub fn is_merged(&self) -> bool {
        matches!(self.source, Source::Bytes(_)) && self.digest.is_some()
    }

    pub fn is_missing(&self) -> bool {
        self.stamp.content_size() > 0 && matches!(self.source, Source::Missing | Source::Damaged)
    }

    pub fn open(&self) -> io::Result<Box<dyn Read>> {
        Ok(match &self.source {
            _ if self.stamp.content_size() == 0 => Box::new(io::empty()),
            Source::Journal { file, offset } => {
                let mut file = File::open(file)?;
                file.seek(SeekFrom::Start(*offset))?;
                Box::new(file.take(self.stamp.size))
            }
            Source::Bytes(bytes) => Box::new(io::Cursor::new(Rc::clone(bytes))),
            Source::Workspace(path) => content(path, &self.stamp)?,
            _ => return Err(io::Error::other("the journal has no copy of it")),
        })
    }

    /// All of the content, if it is sound and no longer than `limit`.
    pub fn bytes(&self, limit: u64) -> Option<Vec<u8>> {
        let (size, mut bytes) = (self.stamp.content_size(), Vec::new());
        let content = (size <= limit).then(|| self.open().ok())??;
        content.take(size).read_to_end(&mut bytes).ok()?;
        let is_whole = bytes.len() as u64 == size;
        let is_sound = |digest: Digest| Sha256::digest(&bytes)[..] == digest;
        (is_whole && self.digest.is_none_or(is_sound)).then_some(bytes)
    }

    /// The first `length` bytes, or as many as can be read.
    pub fn start(&self, length: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Ok(content) = self.open() {
            let _ = content.take(length).read_to_end(&mut bytes);
        }
        bytes
    }

    /// Whether the content can be read, and is what was kept.
    pub fn is_sound(&self) -> bool {
        let size = self.stamp.content_size();
        match (&self.source, self.digest) {
            _ if size == 0 => true,
            (Source::Journal { .. }, Some(kept)) => {
                self.open().and_then(digest).is_ok_and(|it| it == kept)
            }
            (Source::Journal { file, offset }, None) => {
                (file.metadata()).is_ok_and(|file| file.len().saturating_sub(*offset) >= size)
            }
            _ => !self.is_missing(),
        }
    }

    /// Whether both are the same kind of thing with the same content. Where neither bytes nor
    /// digests can be compared, size and time decide.
    pub fn same_content(&self, other: &Version) -> bool {
        let (one, two) = (&self.stamp, &other.stamp);
        if one.shape() != two.shape() || one.content_size() != two.content_size() {
            return false;
        }
        if one.content_size() == 0 {
            return true;
        }
        let read = |it: &Version| it.open().and_then(digest).ok();
        match (self.digest, other.digest) {
            (Some(ours), Some(theirs)) => ours == theirs,
            (Some(known), None) if !other.is_missing() => read(other) == Some(known),
            (None, Some(known)) if !self.is_missing() => read(self) == Some(known),
            _ if one == two => true,
            _ => match (self.open(), other.open()) {
                (Ok(ours), Ok(theirs)) => are_equal(ours, theirs).unwrap_or(false),
                _ => one.modified == two.modified,
            },
        }
    }
}

pub fn digest(content: impl Read) -> io::Result<Digest> {
    let (mut content, mut hash) = (BufReader::with_capacity(32 << 10, content), Sha256::new());
    while let chunk @ [_, ..] = content.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        content.consume(length);
    }
    Ok(hash.finalize().into())
}

fn are_equal(one: impl Read, other: impl Read) -> io::Result<bool> {
    let (mut one, mut other) = (BufReader::new(one), BufReader::new(other));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
