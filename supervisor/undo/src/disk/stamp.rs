//! What a path is, short of its content.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The default is the stamp of a path where nothing is. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The type and the permissions, as `stat` gives them.
    pub mode: u32,
    pub size: u64,
    pub links: u64,
    pub modified: i128,
    /// No program can set this one, so it tells whether anything happened since.
    pub changed: i128,
    pub identity: Identity,
}

/// Inode numbers are reused at once, so the time of birth is part of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub device: u64,
    pub inode: u64,
    pub born: i128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Absent,
    File,
    Folder,
    Link,
    Fifo,
    /// A socket or a device.
    Other,
}

pub const SECOND: i128 = 1_000_000_000;

impl Stamp {
    pub fn shape(&self) -> Shape {
        match self.mode & 0o170_000 {
            0 => Shape::Absent,
            0o100_000 => Shape::File,
            0o040_000 => Shape::Folder,
            0o120_000 => Shape::Link,
            0o010_000 => Shape::Fifo,
            _ => Shape::Other,
        }
    }

    /// Whether the two agree in all that an undo restores, content aside.
    pub fn looks_like(&self, other: &Stamp) -> bool {
        self.mode == other.mode
            && (!self.has_content() || (self.size, self.modified) == (other.size, other.modified))
    }

    /// Whether nothing has happened to it since `earlier`, but for a rename or a change of its links.
    pub fn continues(&self, earlier: &Stamp) -> bool {
        self.identity == earlier.identity && self.looks_like(earlier)
    }

    /// A link's content is its target.
    pub fn has_content(&self) -> bool {
        matches!(self.shape(), Shape::File | Shape::Link)
    }

    pub fn content_size(&self) -> u64 {
        if self.has_content() { self.size } else { 0 }
    }

    /// The device and the inode's number.
    pub fn inode(&self) -> (u64, u64) {
        (self.identity.device, self.identity.inode)
    }

    pub fn is_absent(&self) -> bool {
        self.mode == 0
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    pub fn of(file: &File) -> io::Result<Stamp> {
        let status = file.metadata()?;
        let time = |seconds, rest| i128::from(seconds) * SECOND + i128::from(rest);
        Ok(Stamp {
            mode: status.mode(),
            size: status.size(),
            links: status.nlink(),
            modified: time(status.mtime(), status.mtime_nsec()),
            changed: time(status.ctime(), status.ctime_nsec()),
            identity: Identity {
                device: status.dev(),
                inode: status.ino(),
                born: born(file, &status).unwrap_or(0),
            },
        })
    }
}

#[cfg(not(target_env = "musl"))]
fn born(_: &File, status: &Metadata) -> Option<i128> {
    status.created().ok().map(nanoseconds)
}

/// With musl, `Metadata::created` always fails.
#[cfg(target_env = "musl")]
fn born(file: &File, _: &Metadata) -> Option<i128> {
    use rustix::fs::{AtFlags, StatxFlags, statx};

    let found = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::BTIME).ok()?;
    let time = found.stx_btime;
    (found.stx_mask & StatxFlags::BTIME.bits() != 0)
        .then(|| i128::from(time.tv_sec) * SECOND + i128::from(time.tv_nsec))
}

pub fn nanoseconds(time: SystemTime) -> i128 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.map_or(0, |since| since.as_nanos().cast_signed())
}
