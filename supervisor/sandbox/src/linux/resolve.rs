//! Finds the object that a path names for a caller. `/proc/self` is the caller, never the supervisor.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::{Mode, fstat};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use crate::linux::caller::Caller;
use crate::linux::pinned::{PIN, location};

/// The kernel's own limit on links in one path.
pub const MOST_LINKS: usize = 40;
const PROC_ROOT_INODE: u64 = 1;

/// Where a relative path starts.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// A descriptor of the caller's, or its working folder for `AT_FDCWD`.
    Callers(RawFd),
    Ours(BorrowedFd<'a>),
}

/// Pins what `path` names, following every link. An empty path names the start.
pub fn resolve(caller: Caller, start: Start, path: &Path) -> nix::Result<OwnedFd> {
    let mut here = match start {
        _ if path.is_absolute() => None,
        Start::Callers(folder) => Some(caller.pin(folder)?),
        Start::Ours(folder) => Some(folder.try_clone_to_owned().map_err(|_| Errno::EMFILE)?),
    };
    let mut rest = path.to_owned();
    for links in 0..=MOST_LINKS {
        let base = here.as_ref().map_or(AT_FDCWD, AsFd::as_fd);
        if rest.as_os_str().is_empty() {
            return here.ok_or(Errno::ENOENT);
        }
        // A path without links means the same to every process, and the kernel can walk it alone.
        match pin_with(base, &rest, ResolveFlag::RESOLVE_NO_SYMLINKS) {
            Err(Errno::ELOOP) => {}
            settled => return settled,
        }
        if links == 0
            && let Some(pin) = through_plain_links(base, &rest)
        {
            return Ok(pin);
        }
        let (folder, remainder) = pass_first_link(caller, base, &rest)?;
        (here, rest) = (Some(folder), remainder);
    }
    Err(Errno::ELOOP)
}

fn pin_with(base: BorrowedFd, path: &Path, limits: ResolveFlag) -> nix::Result<OwnedFd> {
    openat2(base, path, OpenHow::new().flags(PIN).resolve(limits))
}

/// The kernel can follow links for us too, but for it `/proc/self` is the supervisor. The only ways
/// out of that folder are `..` and the magic links, so a walk that took none of those links and ended
/// outside `/proc` ended where the caller's would. A fault proves nothing.
fn through_plain_links(base: BorrowedFd, path: &Path) -> Option<OwnedFd> {
    let pin = pin_with(base, path, ResolveFlag::RESOLVE_NO_MAGICLINKS).ok()?;
    (fstatfs(&pin).ok()?.filesystem_type() != PROC_SUPER_MAGIC).then_some(pin)
}

/// Walks `path` through its first link, and returns where to go on from and what is left.
fn pass_first_link(
    caller: Caller,
    base: BorrowedFd,
    path: &Path,
) -> nix::Result<(OwnedFd, PathBuf)> {
    let mut names = path.iter();
    // A last slash or dot asks for a folder, and iterating drops it.
    let bytes = path.as_os_str().as_encoded_bytes();
    let ending = (bytes.ends_with(b"/") || bytes.ends_with(b"/.")).then_some(OsStr::new("."));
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
            if is_supervisors(&location(here.as_fd())?) {
                return Err(Errno::EACCES);
            }
            // `fd/N`, `cwd` and `exe` lead to an object, whatever their text says.
            return Ok((
                openat(&here, name, PIN, Mode::empty())?,
                names.chain(ending).collect(),
            ));
        }
        // Unlike a dot, a slash needs no right to search the folder.
        let ending = if bytes.ends_with(b"/") {
            Some(OsStr::new(""))
        } else {
            ending
        };
        let target = if in_proc {
            as_caller(caller, name, target)?
        } else {
            target
        };
        return Ok((
            here,
            [target.as_os_str()]
                .into_iter()
                .chain(names)
                .chain(ending)
                .collect(),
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

/// Whether a path in procfs may describe the supervisor or its monitor. Landlock keeps the broker
/// from every other process outside the session, but these two share its rules.
pub fn is_supervisors(path: &Path) -> bool {
    // In a second mount of it, a number may mean another process.
    let Ok(below) = path.strip_prefix("/proc") else {
        return true;
    };
    let Some(thread) = below
        .iter()
        .next()
        .and_then(|name| name.to_str()?.parse().ok())
    else {
        return false;
    };
    let own = std::process::id();
    Caller::new(thread)
        .family()
        .is_none_or(|family| family.contains(&own))
}
