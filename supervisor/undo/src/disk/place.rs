//! Reaching a path in the workspace, which a session may have arranged against us.
//!
//! No link is followed at any level, and a path may be longer than the kernel takes at once. What
//! the owner has made unreadable or read-only is unlocked for the moment, and locked again.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat, fstat};
use nix::unistd::geteuid;
use zapbox_sandbox::files::{self, Access};

use super::{Shape, Stamp};

#[cfg(target_os = "linux")]
const PIN: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
const PIN: OFlag = OFlag::O_NONBLOCK;

/// Our reading must not show in a file's time of access.
#[cfg(target_os = "linux")]
pub const UNNOTICED: OFlag = OFlag::O_NOATIME;
#[cfg(not(target_os = "linux"))]
pub const UNNOTICED: OFlag = OFlag::empty();

/// In case a FIFO or a terminal has taken a file's place.
pub const HARMLESS: OFlag = OFlag::O_NONBLOCK.union(OFlag::O_NOCTTY);
const ALWAYS: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);

const SEARCH: u32 = 0o100;
const CHANGE: u32 = 0o300;

/// A name in a folder that is held open.
pub struct Place<'a> {
    pub folder: OwnedFd,
    pub name: &'a OsStr,
    _unlocked: Option<Unlocked>,
}

/// Gives a folder its mode back.
struct Unlocked(OwnedFd, Mode);

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = fchmod(&self.0, self.1);
    }
}

impl<'a> Place<'a> {
    pub fn existing(path: &'a Path) -> nix::Result<Self> {
        Place::reach(path, SEARCH)
    }

    pub fn to_change(path: &'a Path) -> nix::Result<Self> {
        Place::reach(path, CHANGE)
    }

    fn reach(path: &'a Path, need: u32) -> nix::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        let (folder, _unlocked) = match open_at_once(parent, PIN | OFlag::O_DIRECTORY) {
            Ok(folder) if locked_mode(&folder, need)?.is_none() => (folder, None),
            Err(Errno::ENOENT) => return Err(Errno::ENOENT),
            _ => walk_to(parent, need)?,
        };
        Ok(Place {
            folder,
            name,
            _unlocked,
        })
    }

    /// A file that this makes is private.
    pub fn open(&self, flags: OFlag) -> nix::Result<File> {
        openat(&self.folder, self.name, flags | ALWAYS, mode(0o600)).map(File::from)
    }

    pub fn set_mode(&self, bits: u32) -> nix::Result<()> {
        set_mode(&self.folder, self.name, mode(bits))
    }
}

/// Opens each folder on the way, and unlocks the last for what we `need` of it.
fn walk_to(path: &Path, need: u32) -> nix::Result<(OwnedFd, Option<Unlocked>)> {
    let flags = OFlag::O_DIRECTORY | ALWAYS;
    let mut folder = openat(AT_FDCWD, "/", PIN | flags, Mode::empty())?;
    let mut unlocked = None;
    let mut steps = path.iter().skip(1).peekable();
    while let Some(step) = steps.next() {
        let next = openat(&folder, step, PIN | flags, Mode::empty())?;
        let need = steps.peek().map_or(need, |_| SEARCH);
        let unlock = |locked| {
            set_mode(&folder, step, locked | Mode::S_IRWXU)?;
            openat(&folder, step, flags, Mode::empty()).map(|it| Unlocked(it, locked))
        };
        // The folder above is locked again here, so no depth runs us out of descriptors.
        unlocked = locked_mode(&next, need)?.map(unlock).transpose()?;
        folder = next;
    }
    Ok((folder, unlocked))
}

/// Opens what exists. That is one system call, unless the path is very long or a folder is locked.
pub fn open(path: &Path, flags: OFlag) -> nix::Result<File> {
    match open_at_once(path, flags) {
        Err(cause) if cause != Errno::ENOENT => Place::existing(path)?.open(flags),
        opened => opened.map(File::from),
    }
}

/// What is at `path` now, and a descriptor that only refers to it.
pub fn pin(path: &Path) -> io::Result<(Stamp, Option<File>)> {
    match open(path, PIN) {
        Ok(pin) => Ok((Stamp::of(&pin)?, Some(pin))),
        Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(Default::default()),
        Err(cause) => Err(cause.into()),
    }
}

/// What is at `path` now.
pub fn stamp_of(path: &Path) -> io::Result<Stamp> {
    Ok(pin(path)?.0)
}

/// `None` if it cannot be looked at.
pub fn shape_of(path: &Path) -> Option<Shape> {
    stamp_of(path).ok().map(|it| it.shape())
}

/// Whether some program is known to have this file open so.
pub fn is_open(path: &Path, access: Access) -> bool {
    open(path, HARMLESS).is_ok_and(|file| files::is_open(&file, access) == Some(true))
}

/// A file's bytes or a link's target. Nothing else is opened.
pub fn content(path: &Path, stamp: &Stamp) -> io::Result<Box<dyn io::Read>> {
    Ok(match stamp.shape() {
        _ if stamp.content_size() == 0 => Box::new(io::empty()),
        Shape::Link => {
            let place = Place::existing(path)?;
            let target = readlinkat(&place.folder, place.name)?;
            Box::new(io::Cursor::new(target.into_encoded_bytes()))
        }
        _ => Box::new(open_unlocking(path, stamp, OFlag::O_RDONLY)?),
    })
}

/// What lies directly in a folder.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let opened = open_unlocking(folder, &stamp_of(folder)?, OFlag::O_DIRECTORY)?;
    let mut paths = Vec::new();
    for entry in Dir::from_fd(opened.into())?.iter() {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => paths.push(folder.join(OsStr::from_bytes(name))),
        }
    }
    Ok(paths)
}

/// Opens what `stamp` was taken of, and nothing that has taken its place.
pub fn open_unlocking(path: &Path, stamp: &Stamp, flags: OFlag) -> io::Result<File> {
    let flags = flags | HARMLESS;
    let file = match open(path, flags | UNNOTICED) {
        // Only its owner may read a file unnoticed.
        Err(Errno::EPERM) => open(path, flags)?,
        Err(Errno::EACCES) => {
            let place = Place::existing(path)?;
            place.set_mode(stamp.mode | 0o600)?;
            let file = place.open(flags);
            place.set_mode(stamp.mode)?;
            file?
        }
        file => file?,
    };
    if Stamp::of(&file)?.identity != stamp.identity {
        return Err(io::Error::other("another program has just replaced it"));
    }
    Ok(file)
}

pub fn mode(bits: u32) -> Mode {
    Mode::from_bits_truncate((bits & 0o7777) as _)
}

fn set_mode(folder: &OwnedFd, name: &OsStr, mode: Mode) -> nix::Result<()> {
    fchmodat(folder, name, mode, FchmodatFlags::NoFollowSymlink)
}

/// The folder's mode, if it is ours and lacks what we need.
fn locked_mode(folder: &OwnedFd, need: u32) -> nix::Result<Option<Mode>> {
    let status = fstat(folder)?;
    let has = Mode::from_bits_truncate(status.st_mode);
    Ok((!has.contains(mode(need)) && status.st_uid == geteuid().as_raw()).then_some(has))
}

#[cfg(target_os = "linux")]
fn open_at_once(path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
    use nix::fcntl::{OpenHow, ResolveFlag, openat2};
    let how = OpenHow::new().resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    openat2(AT_FDCWD, path, how.flags(flags | ALWAYS))
}

#[cfg(not(target_os = "linux"))]
fn open_at_once(_: &Path, _: OFlag) -> nix::Result<OwnedFd> {
    Err(Errno::ENOSYS)
}
