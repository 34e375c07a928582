//! Tells a script from a binary, and reads its `#!` line as the kernel does.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;
use nix::unistd::{Uid, geteuid, read};

use crate::linux::lock;
use crate::linux::pinned::reopen;

/// More than a machine's everyday programs.
const MOST_CACHED: usize = 512;

/// The program and the one optional argument of a `#!` line.
type Interpreter = (PathBuf, Option<OsString>);
/// A file's device and inode, and the time at which it last changed.
type Version = (u64, u64, i64, i64);

pub struct Scripts {
    user: Uid,
    /// Most execs are of a few of the system's binaries, which are opened only once.
    binaries: Mutex<HashSet<Version>>,
}

impl Scripts {
    pub fn new() -> Scripts {
        Scripts {
            user: geteuid(),
            binaries: Mutex::default(),
        }
    }

    pub fn interpreter_of(&self, program: BorrowedFd, file: &FileStat) -> Option<Interpreter> {
        let version = (file.st_dev, file.st_ino, file.st_ctime, file.st_ctime_nsec);
        let mut binaries = lock(&self.binaries);
        if binaries.contains(&version) {
            return None;
        }
        let interpreter = interpreter_in(&head_of(program).ok()?);
        // A file that the session can write could change within one tick of its time.
        let is_beyond_the_session = file.st_uid != self.user.as_raw() && file.st_mode & 0o022 == 0;
        if interpreter.is_none() && is_beyond_the_session && binaries.len() < MOST_CACHED {
            binaries.insert(version);
        }
        interpreter
    }
}

/// As much as the kernel reads to tell a script.
fn head_of(program: BorrowedFd) -> nix::Result<Vec<u8>> {
    let mut head = [0; 256];
    let file = reopen(program, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?;
    read(file, &mut head).map(|length| head[..length].to_vec())
}

fn interpreter_in(head: &[u8]) -> Option<Interpreter> {
    let line = head
        .strip_prefix(b"#!")?
        .split(|byte| matches!(byte, b'\n' | 0))
        .next()?;
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let line = &line[line.iter().position(|byte| !is_blank(byte))?..];
    let (program, option) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
    let option = Some(option.trim_ascii()).filter(|option| !option.is_empty());
    Some((
        Path::new(OsStr::from_bytes(program)).to_owned(),
        option.map(|option| OsStr::from_bytes(option).to_owned()),
    ))
}
