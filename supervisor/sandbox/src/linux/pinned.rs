//! An object that is held by an `O_PATH` descriptor: where it is, and opening it again.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstat};

pub const PIN: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// Where a pinned object is now.
pub fn location(pin: BorrowedFd) -> nix::Result<PathBuf> {
    match read_link_to(pin) {
        Err(Errno::ENAMETOOLONG) => deep_location(pin),
        found => found.map(PathBuf::from),
    }
}

/// The kernel names nothing deeper than PATH_MAX, so a folder there is looked for in its parent.
fn deep_location(folder: BorrowedFd) -> nix::Result<PathBuf> {
    let mut names = Vec::new();
    let mut here = openat(folder, ".", PIN, Mode::empty()).map_err(|_| Errno::ENAMETOOLONG)?;
    loop {
        let inode = fstat(&here)?.st_ino;
        here = openat(&here, "..", PIN, Mode::empty())?;
        let mut siblings = Dir::openat(&here, ".", OFlag::O_CLOEXEC, Mode::empty())?;
        let entry = siblings
            .iter()
            .flatten()
            .find(|entry| entry.ino() == inode)
            .ok_or(Errno::ENOENT)?;
        names.push(OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
        match read_link_to(here.as_fd()) {
            Err(Errno::ENAMETOOLONG) => {}
            found => return Ok([found?].iter().chain(names.iter().rev()).collect()),
        }
    }
}

/// Opens the very object that was pinned, whatever has happened to its name.
pub fn reopen(pin: BorrowedFd, flags: OFlag) -> nix::Result<OwnedFd> {
    openat(
        own_descriptors()?,
        number_of(pin).as_str(),
        flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY,
        Mode::empty(),
    )
}

fn read_link_to(pin: BorrowedFd) -> nix::Result<OsString> {
    readlinkat(own_descriptors()?, number_of(pin).as_str())
}

/// Kept open, since the walk to it costs as much as what is done there. A forked child must not use it.
fn own_descriptors() -> nix::Result<&'static OwnedFd> {
    static FOLDER: OnceLock<OwnedFd> = OnceLock::new();
    if let Some(folder) = FOLDER.get() {
        return Ok(folder);
    }
    let folder = open("/proc/self/fd", PIN, Mode::empty())?;
    Ok(FOLDER.get_or_init(|| folder))
}

fn number_of(pin: BorrowedFd) -> String {
    pin.as_raw_fd().to_string()
}

pub fn link_to(pin: BorrowedFd) -> PathBuf {
    format!("/proc/self/fd/{}", pin.as_raw_fd()).into()
}

pub fn is_same_file(one: &FileStat, other: &FileStat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}
