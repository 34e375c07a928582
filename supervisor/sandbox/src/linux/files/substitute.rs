//! A file in memory that stands for a real one, such as a `.env` with placeholders.
//!
//! `cp` and its kind refuse a file whose descriptor has another inode than its name. Trapping every
//! `fstat` would be slow, so a substitute gets one of a few numbers for which alone it is trapped.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{FileStat, Mode, fchmod, fstat, futimens};
use nix::sys::time::TimeSpec;

use super::pins::PinnedObject;
use crate::linux::listener::Call;
use crate::linux::lock;
use crate::linux::pinned::{location, reopen};

/// The last below the usual limit, and below what `select` can take. Their count is a power of two.
pub const SUBSTITUTES: Range<RawFd> = 1008..1024;
const NAME: &str = "zapbox-for";

pub fn is_in_memory(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:")
}

pub fn make(real: &PinnedObject, content: &[u8], flags: OFlag) -> nix::Result<OwnedFd> {
    // The caller meets the faults that the real file would give it.
    let status = fstat(reopen(real.0.as_fd(), OFlag::O_RDONLY | OFlag::O_NONBLOCK)?)?;
    let name = format!("{NAME} {} {}", status.st_dev, status.st_ino);
    let mut memory = File::from(memfd_create(name.as_str(), MFdFlags::MFD_CLOEXEC)?);
    memory.write_all(content).map_err(|_| Errno::ENOMEM)?;
    let substitute = reopen(
        memory.as_fd(),
        flags & (OFlag::O_NONBLOCK | OFlag::O_APPEND),
    )?;
    let modified = TimeSpec::new(status.st_mtime, status.st_mtime_nsec);
    futimens(&substitute, &modified, &modified)?;
    fchmod(&substitute, Mode::from_bits_truncate(status.st_mode))?;
    Ok(substitute)
}

pub fn give(call: Call, substitute: &OwnedFd, close_on_exec: bool) {
    // Or two threads of one process would be given the same number.
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _choosing = lock(&CHOOSING);
    let is_free = |number: &RawFd| call.caller.pin(*number).err() == Some(Errno::EBADF);
    let unanswered = match SUBSTITUTES.rev().find(is_free) {
        Some(number) => call.give_as(number, substitute.as_fd(), close_on_exec),
        None => Some(call),
    };
    if let Some(call) = unanswered {
        call.give(substitute.as_fd(), close_on_exec);
    }
}

/// Answers `fstat` with the real file's identity. For any other descriptor it proceeds.
pub fn describe(call: Call) {
    let [descriptor, second, third, ..] = call.args;
    let address = if call.number == libc::SYS_fstat {
        second
    } else {
        third
    };
    let has_path = call.number != libc::SYS_fstat
        && (call.caller.memory().path(second)).is_ok_and(|path| !path.as_os_str().is_empty());
    let status = call
        .caller
        .pin(descriptor as RawFd)
        .ok()
        .and_then(|pin| status_of(&pin));
    let (Some(status), Ok(memory), false) = (status, call.caller.open_memory(), has_path) else {
        return call.proceed();
    };
    // SAFETY: `stat` is integers alone, its padding among them, and the kernel has filled in every one.
    let bytes =
        unsafe { std::slice::from_raw_parts((&raw const status).cast(), size_of::<FileStat>()) };
    // No signal but a fatal one ends a call that we have received, so its buffer is still its own.
    if call.is_waiting() && memory.write_all_at(bytes, address).is_ok() {
        return call.succeed();
    }
    call.fail(Errno::EFAULT)
}

fn status_of(pin: &OwnedFd) -> Option<FileStat> {
    let name = location(pin.as_fd()).ok()?;
    let mut words = name
        .to_str()?
        .strip_prefix("/memfd:")?
        .strip_prefix(NAME)?
        .split(' ')
        .skip(1);
    let mut status = fstat(pin).ok()?;
    (status.st_dev, status.st_ino) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    status.st_nlink = 1;
    Some(status)
}
