//! Looks at a process's standard input, and leaves it there for the process to read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use nix::fcntl::{OFlag, SpliceFFlags, tee};
use nix::poll::{PollFd, PollFlags, poll};

/// In milliseconds, for the other side of a pipe to finish. One that is slower is seen in part.
const WRITERS_TIME: u16 = 300;
const MOST: usize = 1 << 20;

pub fn peek(pid: u32) -> Option<String> {
    let path = format!("/proc/{pid}/fd/0");
    // Merely opening a terminal or a device can change it.
    let is_plain = |it: fs::Metadata| it.is_file() || it.file_type().is_fifo();
    fs::metadata(&path).is_ok_and(is_plain).then_some(())?;
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let input = File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)
        .ok()?;
    let mut seen = Vec::new();
    if input.metadata().ok()?.is_file() {
        input.take(MOST as u64).read_to_end(&mut seen).ok()?;
    } else {
        // With no event asked for, only the writer's end wakes this.
        let _ = poll(
            &mut [PollFd::new(input.as_fd(), PollFlags::empty())],
            WRITERS_TIME,
        );
        let (mut copy, to) = io::pipe().ok()?;
        tee(&input, to, MOST, SpliceFFlags::SPLICE_F_NONBLOCK).ok()?;
        copy.read_to_end(&mut seen).ok()?;
    }
    Some(String::from_utf8_lossy(&seen).into_owned())
}
