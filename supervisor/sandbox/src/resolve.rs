//! Finds the object that a path names for a caller. `/proc/self` is the caller, never the supervisor.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{
    AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat, openat2, readlink, readlinkat,
};
use nix::sys::stat::{Mode, fstat};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use crate::caller::Caller;

const PIN: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);
/// The kernel's own limit on links in one path.
const MOST_LINKS: usize = 40;
const PROC_ROOT_INODE: u64 = 1;

/// Pins what `path` names, relative to the caller's descriptor `folder`, following every link.
pub fn resolve(caller: Caller, folder: RawFd, path: &Path) -> nix::Result<OwnedFd> {
    let mut here = if path.is_absolute() {
        None
    } else {
        Some(caller.pin(folder)?)
    };
    let mut rest = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let base = here.as_ref().map_or(AT_FDCWD, AsFd::as_fd);
        if rest.as_os_str().is_empty() {
            return here.ok_or(Errno::ENOENT);
        }
        // A path without links means the same to every process, and the kernel can walk it alone.
        match openat2(
            base,
            &rest,
            OpenHow::new()
                .flags(PIN)
                .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS),
        ) {
            Err(Errno::ELOOP) => {}
            settled => return settled,
        }
        let (folder, remainder) = pass_first_link(caller, base, &rest)?;
        (here, rest) = (Some(folder), remainder);
    }
    Err(Errno::ELOOP)
}

/// Walks `path` through its first link, and returns where to go on from and what is left.
fn pass_first_link(
    caller: Caller,
    base: BorrowedFd,
    path: &Path,
) -> nix::Result<(OwnedFd, PathBuf)> {
    let mut names = path.iter();
    let mut here = openat(
        base,
        if path.is_absolute() { "/" } else { "." },
        PIN,
        Mode::empty(),
    )?;
    while let Some(name) = names.next() {
        let target = match readlinkat(&here, name) {
            Ok(target) => target,
            Err(Errno::EINVAL) => {
                here = openat(&here, name, PIN | OFlag::O_NOFOLLOW, Mode::empty())?;
                continue;
            }
            Err(errno) => return Err(errno),
        };
        let in_proc = fstatfs(&here)?.filesystem_type() == PROC_SUPER_MAGIC;
        if in_proc && fstat(&here)?.st_ino != PROC_ROOT_INODE {
            // `fd/N`, `cwd` and `exe` lead to an object, whatever their text says.
            return Ok((openat(&here, name, PIN, Mode::empty())?, names.collect()));
        }
        let target = if in_proc {
            as_caller(caller, name, target)?
        } else {
            target
        };
        return Ok((
            here,
            [target.as_os_str()].into_iter().chain(names).collect(),
        ));
    }
    Ok((here, PathBuf::new()))
}

fn as_caller(caller: Caller, name: &OsStr, target: OsString) -> nix::Result<OsString> {
    Ok(match name.to_str() {
        Some("self") => caller.process()?.to_string().into(),
        Some("thread-self") => format!("{}/task/{}", caller.process()?, caller.thread).into(),
        _ => target,
    })
}

/// Where a pinned object is now.
pub fn location(pin: BorrowedFd) -> nix::Result<PathBuf> {
    readlink(link_to(pin).as_str()).map(PathBuf::from)
}

/// Opens the very object that was pinned, whatever has happened to its name.
pub fn reopen(pin: BorrowedFd, flags: OFlag) -> nix::Result<OwnedFd> {
    open(
        link_to(pin).as_str(),
        flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY,
        Mode::empty(),
    )
}

fn link_to(pin: BorrowedFd) -> String {
    format!("/proc/self/fd/{}", pin.as_raw_fd())
}
