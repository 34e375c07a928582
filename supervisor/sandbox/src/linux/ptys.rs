//! New ptys for the session, without a grant on `/dev/pts`, which also holds the owner's terminals.
//!
//! The supervisor makes each pty, remembers it, and opens only those on the session's behalf.
//! Every other call proceeds, and Landlock refuses it if it names a terminal.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::{FileStat, Mode, fstat, major, makedev, minor};

use crate::linux::caller::Caller;
use crate::linux::listener::Call;
use crate::linux::lock;
use crate::linux::pinned::{PIN, is_same_file, reopen};
use crate::linux::portable::ACCESS;

const FOLLOWERS_MAJOR: u64 = 136;

pub struct Ptys {
    /// The follower of each pty we made, by number. A pin dies with its pty, so it never opens a
    /// later terminal that was given the same number.
    made: Mutex<HashMap<u32, OwnedFd>>,
    /// The agent's own.
    first: Option<FileStat>,
}

type Opened = Option<nix::Result<OwnedFd>>;

impl Ptys {
    pub fn new(first: Option<FileStat>) -> Ptys {
        Ptys {
            made: Mutex::default(),
            first,
        }
    }

    /// `open` and `openat` with no file broker, which know a terminal only by its plain name.
    pub fn open_by_name(&self, call: Call) {
        let [path, flags] = match (call.number, call.args) {
            (libc::SYS_openat, [_, path, flags, ..]) | (_, [path, flags, ..]) => [path, flags],
        };
        let flags = OFlag::from_bits_truncate(flags as i32);
        let opened = match call.caller.memory().path(path).unwrap_or_default().to_str() {
            Some("/dev/ptmx" | "/dev/pts/ptmx") => Some(self.make(flags)),
            path => path.and_then(|path| {
                self.open_follower(path.strip_prefix("/dev/pts/")?.parse().ok()?, flags)
            }),
        };
        reply(call, opened, flags);
    }

    /// `ioctl(leader, TIOCGPTPEER, flags)`.
    pub fn open_peer(&self, call: Call) {
        let [leader, _, flags, ..] = call.args;
        let flags = OFlag::from_bits_truncate(flags as i32);
        let opened = call
            .caller
            .pty_number(leader as RawFd)
            .and_then(|number| self.open_follower(number, flags));
        reply(call, opened, flags);
    }

    /// `None` unless the pinned device is the pty maker or a pty that we made.
    pub fn open_object(&self, device: BorrowedFd, flags: OFlag) -> Opened {
        let status = fstat(device)
            .ok()
            .filter(|status| status.st_mode & libc::S_IFMT == libc::S_IFCHR)?;
        // An open that neither reads nor writes is the kernel's to judge.
        if flags.contains(ACCESS) {
            return None;
        }
        if status.st_rdev == makedev(5, 2) {
            return Some(self.make(flags));
        }
        self.open_follower(self.number_if_made(&status)?, flags)
    }

    pub fn has_first(&self) -> bool {
        self.first.is_some()
    }

    pub fn is_own(&self, object: BorrowedFd) -> bool {
        fstat(object).is_ok_and(|status| {
            self.first
                .is_some_and(|first| is_same_file(&first, &status))
                || self.number_if_made(&status).is_some()
        })
    }

    /// The pin of a pty that has been closed has no link left.
    fn number_if_made(&self, status: &FileStat) -> Option<u32> {
        let number =
            (major(status.st_rdev) == FOLLOWERS_MAJOR).then_some(minor(status.st_rdev) as u32)?;
        let pinned = fstat(lock(&self.made).get(&number)?).ok()?;
        (pinned.st_nlink > 0 && is_same_file(&pinned, status)).then_some(number)
    }

    fn open_follower(&self, number: u32, flags: OFlag) -> Opened {
        lock(&self.made)
            .get(&number)
            .map(|pin| reopen(pin.as_fd(), passed_flags(flags)))
    }

    fn make(&self, flags: OFlag) -> nix::Result<OwnedFd> {
        let flags = passed_flags(flags) | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let leader = open("/dev/ptmx", flags, Mode::empty())?;
        let number = Caller::new(std::process::id()).pty_number(leader.as_raw_fd());
        let number = number.ok_or(Errno::EIO)?;
        let pin = open(format!("/dev/pts/{number}").as_str(), PIN, Mode::empty())?;
        lock(&self.made).insert(number, pin);
        Ok(leader)
    }
}

fn passed_flags(flags: OFlag) -> OFlag {
    flags & (ACCESS | OFlag::O_NONBLOCK | OFlag::O_APPEND)
}

fn reply(call: Call, opened: Opened, flags: OFlag) {
    match opened {
        Some(Ok(terminal)) => call.give(terminal.as_fd(), flags.contains(OFlag::O_CLOEXEC)),
        Some(Err(errno)) => call.fail(errno),
        None => call.proceed(),
    }
}
