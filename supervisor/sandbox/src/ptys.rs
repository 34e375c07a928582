//! New ptys for the session, without a grant on `/dev/pts`, which also holds the owner's terminals.
//!
//! The supervisor makes each pty, remembers it, and opens only those on the session's behalf.
//! Every other call proceeds, and Landlock refuses it if it names a terminal.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use crate::caller::Caller;
use crate::listener::Call;
use crate::resolve::reopen;

#[derive(Default)]
pub struct Ptys {
    /// The follower of each pty we made, by number. A pin dies with its pty, so it never opens a
    /// later terminal that was given the same number.
    made: HashMap<u32, OwnedFd>,
}

impl Ptys {
    /// `open` and `openat`.
    pub fn open(&mut self, call: Call) {
        let [path, flags] = match (call.number, call.args) {
            (libc::SYS_openat, [_, path, flags, ..]) | (_, [path, flags, ..]) => [path, flags],
        };
        let path = call.caller.memory().path(path).unwrap_or_default();
        match path.to_str() {
            Some("/dev/ptmx" | "/dev/pts/ptmx") => give(call, flags, |flags| self.make(flags)),
            path => {
                let number = path.and_then(|path| path.strip_prefix("/dev/pts/")?.parse().ok());
                self.open_follower(call, number, flags);
            }
        }
    }

    /// `ioctl(leader, TIOCGPTPEER, flags)`.
    pub fn open_peer(&self, call: Call) {
        let [leader, _, flags, ..] = call.args;
        let number = call.caller.pty_number(leader as RawFd);
        self.open_follower(call, number, flags);
    }

    fn open_follower(&self, call: Call, number: Option<u32>, flags: u64) {
        match number.and_then(|number| self.made.get(&number)) {
            Some(pin) => give(call, flags, |flags| reopen(pin.as_fd(), flags)),
            None => call.proceed(),
        }
    }

    fn make(&mut self, flags: OFlag) -> nix::Result<OwnedFd> {
        let leader = open(
            "/dev/ptmx",
            flags | OFlag::O_NOCTTY | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        let number = Caller::new(std::process::id())
            .pty_number(leader.as_raw_fd())
            .ok_or(Errno::EIO)?;
        let follower = format!("/dev/pts/{number}");
        self.made.insert(
            number,
            open(
                follower.as_str(),
                OFlag::O_PATH | OFlag::O_CLOEXEC,
                Mode::empty(),
            )?,
        );
        Ok(leader)
    }
}

fn give(call: Call, flags: u64, open: impl FnOnce(OFlag) -> nix::Result<OwnedFd>) {
    let flags = OFlag::from_bits_truncate(flags as i32);
    match open(flags & (OFlag::O_ACCMODE | OFlag::O_NONBLOCK)) {
        Ok(terminal) => call.give(terminal.as_fd(), flags.contains(OFlag::O_CLOEXEC)),
        Err(errno) => call.fail(errno),
    }
}
