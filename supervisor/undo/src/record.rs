//! The journal's files, in format 2.
//!
//! `log` is a line with the version, then frames: a mark, a 32-bit length, a CRC-32 and a numbered
//! [`Record`] in postcard. `summary` is one such frame, by which a log that was cut is noticed.
//! Content too large for the log is a file whose name starts with its number.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk::{Identity, Stamp};
use crate::version::Digest;

pub const MAGIC: &[u8] = b"zapbox journal 2\n";
pub const LOG: &str = "log";
pub const SUMMARY: &str = "summary";
/// The empty file that the monitor makes once it has killed the tree of a dead supervisor.
pub const TOMBSTONE: &str = "tombstone";
/// Content up to this size goes into the log.
pub const INLINE: u64 = 64 << 10;

const MARK: [u8; 2] = [0xf5, b'z'];
const HEAD: usize = 10;
const LONGEST_FRAME: u32 = 16 << 20;

/// Paths are `OsString`s here, since serde refuses a `PathBuf` that is not UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Start(Heading),
    /// Its bytes end the frame.
    Content,
    /// What a path held before a change.
    Before(OsString, State, Kind),
    /// What the change left. True if another program wrote the file meanwhile.
    After(OsString, State, bool),
    Moved(Move),
    /// The rename just announced did not happen.
    NotMoved,
    Checkpoint(i128, String),
    /// A tool's own folder changed, which is not recorded.
    Unkept(OsString),
    /// The content with this number was given up.
    Dropped(u64),
    /// Further changes were let through with no room even to name them.
    Overflowed,
    /// For a second from this time, a tool's own folder that the session made is changing.
    Building(i128),
    Finished,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heading {
    /// In nanoseconds since 1970, like the times of a stamp.
    pub started: i128,
    pub project: OsString,
    /// Set in the journal of an undo.
    pub undoes: Option<String>,
    /// The checkpoint to which that undo goes back.
    pub back_to: usize,
    /// Starts the CRC of every later frame. After damage the next frame is searched for, and without
    /// a secret the content of a file could pass for one.
    pub salt: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub heading: Heading,
    /// Whether the log was finished.
    pub is_final: bool,
    /// The first of the paths that changed, to name what a damaged log has lost.
    pub paths: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub stamp: Stamp,
    pub digest: Option<Digest>,
    /// The number of its content, if that is kept.
    pub content: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Content,
    /// Only its mode or times are about to change, so no content is kept.
    Metadata,
    /// The owner let it change with no copy.
    Unsaved,
    /// It was copied ahead of time, and may never change.
    Spare,
}

/// A rename.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub from: OsString,
    pub to: OsString,
    /// Of what was at `from`.
    pub identity: Identity,
    pub is_exchange: bool,
}

impl Move {
    /// As plain renames. An exchange is three, by way of a name that no file can have.
    pub fn renames(&self) -> Vec<(&Path, &Path)> {
        let (from, to, aside) = (self.from.as_ref(), self.to.as_ref(), Path::new("/\0"));
        match self.is_exchange {
            true => vec![(to, aside), (from, to), (aside, from)],
            false => vec![(from, to)],
        }
    }
}

/// Appends one frame, in which `bytes` follow `value`.
pub fn encode(value: &impl Serialize, bytes: &[u8], salt: u32, out: &mut Vec<u8>) {
    // Into memory, and no field of a record can fail to encode.
    let mut body = postcard::to_stdvec(value).unwrap_or_default();
    body.extend_from_slice(bytes);
    out.extend(MARK);
    out.extend((body.len() as u32).to_le_bytes());
    out.extend(checksum(&body, salt).to_le_bytes());
    out.append(&mut body);
}

fn checksum(body: &[u8], salt: u32) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt);
    hasher.update(body);
    hasher.finalize()
}

/// Reads frames, and passes over what is not one.
pub struct Frames<R> {
    reader: BufReader<R>,
    pub salt: u32,
    /// Where the next frame is looked for.
    pub offset: u64,
    /// Whether something was passed over that a sound frame followed. A torn end is no damage.
    pub is_damaged: bool,
    /// The last frame.
    pub bytes: Vec<u8>,
}

impl<R: Read + Seek> Frames<R> {
    /// `reader` stands at `offset`.
    pub fn new(reader: BufReader<R>, offset: u64) -> Frames<R> {
        Frames {
            reader,
            salt: 0,
            offset,
            is_damaged: false,
            bytes: Vec::new(),
        }
    }

    /// The next value, and how many bytes follow it in its frame.
    pub fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, u64)>> {
        let start = self.offset;
        loop {
            self.bytes.clear();
            if self.read(HEAD as u32)? < HEAD {
                return Ok(None);
            }
            let number = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|i| self.bytes[at + i]));
            let (length, sum) = (number(2), number(6));
            if self.bytes.starts_with(&MARK)
                && length <= LONGEST_FRAME
                && self.read(length)? == length as usize
                && checksum(&self.bytes[HEAD..], self.salt) == sum
                && let Ok((value, rest)) = postcard::take_from_bytes(&self.bytes[HEAD..])
            {
                self.is_damaged |= self.offset != start;
                self.offset += self.bytes.len() as u64;
                return Ok(Some((value, rest.len() as u64)));
            }
            self.reader.seek_relative(1 - self.bytes.len() as i64)?;
            self.offset += 1;
        }
    }

    pub fn restart(&mut self, offset: u64) -> io::Result<()> {
        self.offset = self.reader.seek(io::SeekFrom::Start(offset))?;
        Ok(())
    }

    fn read(&mut self, length: u32) -> io::Result<usize> {
        (self.reader.by_ref().take(length.into())).read_to_end(&mut self.bytes)
    }
}

/// The name of a file of content. With the file's `origin` in it, the content can be put back even
/// if a power cut took its record. `None` if that is too long for a name.
pub fn content_name(number: u64, origin: &Path, project: &Path) -> Option<String> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');
    let origin = origin.strip_prefix(project).unwrap_or(origin).as_os_str();
    let name = format!("{number}-{}", percent_encode(origin.as_bytes(), ESCAPED));
    (name.len() <= 255).then_some(name)
}

/// The number in such a name, and the origin if it has one.
pub fn read_content_name(name: &str, project: &Path) -> Option<(u64, Option<PathBuf>)> {
    let (number, origin) = name.split_once('-').unzip();
    let origin = origin.map(|origin| Cow::from(percent_decode_str(origin)).into_owned());
    let origin = origin.map(|origin| project.join(OsString::from_vec(origin)));
    Some((number.unwrap_or(name).parse().ok()?, origin))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(log: &[u8], salt: u32) -> (Vec<u64>, bool) {
        let mut frames = Frames::new(BufReader::new(io::Cursor::new(log)), 0);
        frames.salt = salt;
        let numbers = Vec::from_iter(std::iter::from_fn(|| Some(frames.next().unwrap()?.0)));
        (numbers, frames.is_damaged)
    }

    #[test]
    fn damage_costs_only_its_frame_and_content_never_passes_for_a_record() {
        let mut random = fastrand::Rng::with_seed(14);
        let (mut log, mut forged, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        encode(&99u64, &[], 0, &mut forged);
        for number in 0..20u64 {
            encode(&number, &forged.repeat(random.usize(..3)), 7, &mut log);
            ends.push(log.len());
        }
        for at in 0..log.len() {
            let hit = ends.iter().filter(|end| **end <= at).count() as u64;
            assert_eq!(read_all(&log[..at], 7), (Vec::from_iter(0..hit), false));
            let mut damaged = log.clone();
            damaged[at] ^= random.u8(1..);
            let others = Vec::from_iter((0..20).filter(|number| *number != hit));
            assert_eq!(read_all(&damaged, 7), (others, hit != 19), "byte {at}");
        }
    }
}
