//! What the exec gate reads of a program's file: its real name, and its `#!` line.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;
use nix::unistd::{Uid, geteuid, read};

use crate::linux::lock;
use crate::linux::resolve::{location, reopen};

/// More than a machine's everyday programs.
const MOST_KNOWN: usize = 512;

#[derive(Clone)]
pub struct Program {
    /// `None` deeper than PATH_MAX, where it is known only by its other names.
    pub name: Option<OsString>,
    /// The program and the one optional argument of a `#!` line.
    pub interpreter: Option<(PathBuf, Option<OsString>)>,
}

/// A file's device and inode, and the time at which its content, name or links last changed.
type Version = (u64, u64, i64, i64);

/// Most execs are of a few system programs, which are read once.
pub struct Programs {
    user: Uid,
    known: Mutex<HashMap<Version, Program>>,
}

impl Programs {
    pub fn new() -> Programs {
        Programs {
            user: geteuid(),
            known: Mutex::default(),
        }
    }

    pub fn read(&self, pin: BorrowedFd, file: &FileStat) -> Program {
        let version = (file.st_dev, file.st_ino, file.st_ctime, file.st_ctime_nsec);
        let mut known = lock(&self.known);
        if let Some(program) = known.get(&version) {
            return program.clone();
        }
        let (place, head) = (location(pin), head_of(pin));
        let program = Program {
            name: place.ok().and_then(|it| Some(it.file_name()?.to_owned())),
            interpreter: head.as_deref().ok().and_then(interpreter_in),
        };
        if program.name.is_some() && head.is_ok() && self.is_beyond_the_session(file) {
            if known.len() >= MOST_KNOWN {
                known.clear();
            }
            known.insert(version, program.clone());
        }
        program
    }

    /// A file that the session can write may change within one tick of its times, and one with a
    /// second link has a second name.
    fn is_beyond_the_session(&self, file: &FileStat) -> bool {
        file.st_uid != self.user.as_raw() && file.st_mode & 0o022 == 0 && file.st_nlink == 1
    }
}

/// As much as the kernel reads to tell a script.
fn head_of(program: BorrowedFd) -> nix::Result<Vec<u8>> {
    let mut head = [0; 256];
    let file = reopen(program, OFlag::O_RDONLY | OFlag::O_NONBLOCK)?;
    read(file, &mut head).map(|length| head[..length].to_vec())
}

fn interpreter_in(head: &[u8]) -> Option<(PathBuf, Option<OsString>)> {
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
