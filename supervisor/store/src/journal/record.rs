//! The log's format: a line with its version, then records.
//!
//! A record is a tag byte, a 32-bit length and that many bytes. Numbers are little-endian, and a
//! string is a 32-bit length and its bytes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Identity, Stamp};

pub(super) const MAGIC: &[u8] = b"zapbox journal 1\n";
pub(super) const HEAD: usize = 5;
/// Content up to this size ends its record. More gets a file named after the record's offset.
pub(super) const INLINE: u64 = 64 << 10;

#[derive(Debug, PartialEq)]
pub(super) enum Record<'a> {
    /// `undoes` is empty for a session.
    Start {
        time: i128,
        project: &'a Path,
        undoes: &'a str,
    },
    /// What a path held before it changed.
    Kept(&'a Path, Stamp, &'a [u8]),
    Skipped(&'a Path),
    Checkpoint(&'a str),
    /// What the session left at a path.
    Left(&'a Path, Stamp),
    Finished,
}

impl<'a> Record<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0; HEAD]);
        out[start] = match self {
            Record::Start {
                time,
                project,
                undoes,
            } => {
                out.extend(time.to_le_bytes());
                put_string(out, project);
                put_string(out, undoes);
                b'S'
            }
            Record::Kept(path, stamp, content) => {
                put_string(out, path);
                put_stamp(out, stamp);
                out.extend_from_slice(content);
                b'K'
            }
            Record::Skipped(path) => {
                put_string(out, path);
                b'U'
            }
            Record::Checkpoint(label) => {
                put_string(out, label);
                b'C'
            }
            Record::Left(path, stamp) => {
                put_string(out, path);
                put_stamp(out, stamp);
                b'L'
            }
            Record::Finished => b'F',
        };
        let length = (out.len() - start - HEAD) as u32;
        out[start + 1..start + HEAD].copy_from_slice(&length.to_le_bytes());
    }

    pub(super) fn decode(tag: u8, body: &'a [u8]) -> Option<Record<'a>> {
        let mut body = Fields(body);
        Some(match tag {
            b'S' => Record::Start {
                time: body.time()?,
                project: body.path()?,
                undoes: body.text()?,
            },
            b'K' => Record::Kept(body.path()?, body.stamp()?, body.0),
            b'U' => Record::Skipped(body.path()?),
            b'C' => Record::Checkpoint(body.text()?),
            b'L' => Record::Left(body.path()?, body.stamp()?),
            b'F' => Record::Finished,
            _ => return None,
        })
    }
}

fn put_string(out: &mut Vec<u8>, string: impl AsRef<OsStr>) {
    let bytes = string.as_ref().as_bytes();
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

fn put_stamp(out: &mut Vec<u8>, stamp: &Stamp) {
    out.extend(stamp.mode.to_le_bytes());
    if stamp.mode == 0 {
        return;
    }
    let identity = stamp.identity;
    for number in [stamp.size, stamp.links, identity.device, identity.inode] {
        out.extend(number.to_le_bytes());
    }
    for time in [identity.born, stamp.modified, stamp.changed] {
        out.extend(time.to_le_bytes());
    }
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
