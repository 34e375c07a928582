//! Reaching a path in the workspace, which a session may have arranged against us.
//!
//! No link is followed at any level, and a path may be longer than the kernel takes at once. What
//! the owner has made unreadable or read-only is unlocked for the moment, and locked again.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, readlinkat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat, fstat};
use nix::unistd::{geteuid, linkat};
use zapbox_sandbox::files::{Access, is_open};

use super::{Shape, Stamp};

#[cfg(target_os = "linux")]
pub const PIN: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
pub const PIN: OFlag = OFlag::O_NONBLOCK;

/// Our reading must not show in a file's time of access.
#[cfg(target_os = "linux")]
const UNNOTICED: OFlag = OFlag::O_NOATIME;
#[cfg(not(target_os = "linux"))]
const UNNOTICED: OFlag = OFlag::empty();

const SEARCH: u32 = 0o100;
const CHANGE: u32 = 0o300;

/// A name in a folder that is held open.
pub struct Place {
    pub folder: OwnedFd,
    pub name: OsString,
    _unlocked: Option<Unlocked>,
}

/// Gives a folder its mode back.
struct Unlocked(OwnedFd, Mode);

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = fchmod(&self.0, self.1);
    }
}

impl Place {
    /// `None` if something on the way is not a folder.
    pub fn find(path: &Path) -> io::Result<Option<Place>> {
        match Place::reach(path, SEARCH) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub fn existing(path: &Path) -> io::Result<Place> {
        Ok(Place::reach(path, SEARCH)?)
    }

    pub fn to_change(path: &Path) -> io::Result<Place> {
        Ok(Place::reach(path, CHANGE)?)
    }

    fn reach(path: &Path, need: u32) -> nix::Result<Place> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
        let place = |folder, unlocked| Place {
            folder,
            name: name.to_owned(),
            _unlocked: unlocked,
        };
        match open_at_once(parent) {
            Ok(folder) if locked_mode(&folder, need)?.is_none() => {
                return Ok(place(folder, None));
            }
            Err(Errno::ENOENT) => return Err(Errno::ENOENT),
            _ => {}
        }
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let mut folder = openat(AT_FDCWD, "/", PIN | flags, Mode::empty())?;
        let mut unlocked = None;
        let mut steps = parent.iter().skip(1).peekable();
        while let Some(step) = steps.next() {
            let next = openat(&folder, step, PIN | flags, Mode::empty())?;
            let need = steps.peek().map_or(need, |_| SEARCH);
            // The folder above is locked again here, so no depth runs us out of descriptors.
            unlocked = match locked_mode(&next, need)? {
                Some(locked) => {
                    set_mode(&folder, step, locked | Mode::S_IRWXU)?;
                    Some(Unlocked(
                        openat(&folder, step, flags, Mode::empty())?,
                        locked,
                    ))
                }
                None => None,
            };
            folder = next;
        }
        Ok(place(folder, unlocked))
    }

    pub fn stamp(&self) -> io::Result<Stamp> {
        match self.open(PIN) {
            Err(Errno::ENOENT) => Ok(Stamp::default()),
            pinned => Stamp::of(&pinned?),
        }
    }

    /// A file's bytes or a link's target. Nothing else is ever opened.
    pub fn content(&self, stamp: &Stamp) -> io::Result<Box<dyn io::Read>> {
        Ok(match stamp.shape() {
            Shape::File => Box::new(self.open_unlocking(stamp, OFlag::O_RDONLY)?),
            Shape::Link => {
                let target = readlinkat(&self.folder, self.name.as_os_str())?;
                Box::new(io::Cursor::new(target.into_encoded_bytes()))
            }
            _ => Box::new(io::empty()),
        })
    }

    /// Whether any program has this file open so. `None` if that cannot be told.
    pub fn is_open(&self, access: Access) -> Option<bool> {
        is_open(
            &self.open(OFlag::O_NONBLOCK | OFlag::O_NOCTTY).ok()?,
            access,
        )
    }

    /// Gives the file a second name, in a folder of ours.
    pub fn link_as(&self, name: &Path) -> io::Result<()> {
        let here = self.name.as_os_str();
        Ok(linkat(
            &self.folder,
            here,
            AT_FDCWD,
            name,
            AtFlags::empty(),
        )?)
    }

    /// The names in the folder that is here.
    pub fn entries(&self, stamp: &Stamp) -> io::Result<Vec<OsString>> {
        let folder = self.open_unlocking(stamp, OFlag::O_DIRECTORY)?;
        let mut names = Vec::new();
        for entry in Dir::from_fd(folder.into())?.iter() {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Opens what `stamp` was taken of, and nothing that has taken its place.
    pub fn open_unlocking(&self, stamp: &Stamp, flags: OFlag) -> io::Result<File> {
        let flags = flags | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        let file = match self.open(flags | UNNOTICED) {
            // Only its owner may read a file unnoticed.
            Err(Errno::EPERM) => self.open(flags)?,
            Err(Errno::EACCES) => {
                self.set_mode(stamp.mode | 0o600)?;
                let file = self.open(flags);
                self.set_mode(stamp.mode)?;
                file?
            }
            file => file?,
        };
        if Stamp::of(&file)?.identity != stamp.identity {
            return Err(io::Error::other("another program has just replaced it"));
        }
        Ok(file)
    }

    pub fn open(&self, flags: OFlag) -> nix::Result<File> {
        let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        openat(&self.folder, self.name.as_os_str(), flags, mode(0o600)).map(File::from)
    }

    pub fn set_mode(&self, bits: u32) -> nix::Result<()> {
        set_mode(&self.folder, &self.name, mode(bits))
    }
}

/// What is at `path` now.
pub fn stamp_of(path: &Path) -> io::Result<Stamp> {
    Place::find(path)?.map_or(Ok(Stamp::default()), |place| place.stamp())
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
fn open_at_once(folder: &Path) -> nix::Result<OwnedFd> {
    use nix::fcntl::{OpenHow, ResolveFlag, openat2};
    let how = OpenHow::new()
        .flags(PIN | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    openat2(AT_FDCWD, folder, how)
}

#[cfg(not(target_os = "linux"))]
fn open_at_once(_: &Path) -> nix::Result<OwnedFd> {
    Err(Errno::ENOSYS)
}
