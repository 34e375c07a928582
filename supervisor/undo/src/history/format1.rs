//! Reads a journal of format 1, which knows what a path held before its first change after each
//! checkpoint, and what it looked like when the session ended.
//!
//! A record is a tag byte, a 32-bit length and that many bytes. Numbers are little-endian, and a
//! string is a 32-bit length and its bytes.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::History;
use crate::disk::{Identity, Stamp};
use crate::record::{Heading, INLINE, Kind, LOG};
use crate::version::{Source, Version};

pub const MAGIC: &[u8] = b"zapbox journal 1\n";
const HEAD: usize = 5;

/// Reads up to `limit` records from after the first line, and stops at one that is cut or unknown.
pub fn read(history: &mut History, mut log: impl BufRead, limit: usize) {
    let (mut offset, mut head, mut open) = (MAGIC.len() as u64, [0; HEAD], HashSet::new());
    for _ in 0..limit {
        let mut body = Vec::new();
        let Ok([tag, length @ ..]) = log.read_exact(&mut head).map(|()| head) else {
            return;
        };
        let length = u64::from(u32::from_le_bytes(length));
        let end = offset + HEAD as u64 + length;
        let read = log.by_ref().take(length).read_to_end(&mut body);
        if !read.is_ok_and(|read| read as u64 == length)
            || add(history, &mut open, tag, Fields(&body), (offset, end)).is_none()
        {
            return;
        }
        offset = end;
    }
}

fn add(
    history: &mut History,
    open: &mut HashSet<PathBuf>,
    tag: u8,
    mut body: Fields,
    (start, end): (u64, u64),
) -> Option<()> {
    match tag {
        b'S' => {
            history.heading = Heading {
                started: body.time()?,
                project: body.path()?.into(),
                undoes: Some(body.text()?.to_owned()).filter(|id| !id.is_empty()),
                ..Heading::default()
            }
        }
        b'K' => {
            let (path, stamp) = (body.path()?, body.stamp()?);
            // Small content ends its record. More has a file named after the record's offset.
            let (name, offset) = match stamp.content_size() {
                size @ ..=INLINE => (LOG.to_owned(), end.checked_sub(size)?),
                _ => (start.to_string(), 0),
            };
            let file = history.folder.join(name).into();
            let version = Version::new(stamp, None, Source::Journal { file, offset });
            if !open.insert(path.into()) {
                history.add_after(path, version.clone(), false);
            }
            history.add_before(path, version, Kind::Content);
        }
        b'U' => history.add_before(body.path()?, Version::default(), Kind::Unsaved),
        b'C' => history.add_checkpoint(None, format!("before {}", body.text()?)),
        b'L' => {
            let (path, stamp) = (body.path()?, body.stamp()?);
            open.remove(path);
            history.add_after(path, Version::new(stamp, None, Source::Missing), false);
        }
        b'F' => history.is_finished = true,
        _ => return None,
    }
    Some(())
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn time(&mut self) -> Option<i128> {
        self.take().map(i128::from_le_bytes)
    }

    fn string(&mut self) -> Option<&'a OsStr> {
        let length = u32::from_le_bytes(self.take()?) as usize;
        self.0.split_off(..length).map(OsStr::from_bytes)
    }

    fn path(&mut self) -> Option<&'a Path> {
        Some(Path::new(self.string()?)).filter(|path| path.is_absolute())
    }

    fn text(&mut self) -> Option<&'a str> {
        self.string()?.to_str()
    }

    fn stamp(&mut self) -> Option<Stamp> {
        Some(match u32::from_le_bytes(self.take()?) {
            0 => Stamp::default(),
            mode => Stamp {
                mode,
                size: self.number()?,
                links: self.number()?,
                identity: Identity {
                    device: self.number()?,
                    inode: self.number()?,
                    born: self.time()?,
                },
                modified: self.time()?,
                changed: self.time()?,
            },
        })
    }
}
