//! The user's terminal, and the pty that the agent gets in its place.

mod signals;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::openpty;
use nix::sys::stat::fstat;
use nix::sys::termios::{OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcgetsid, tcsetattr};
use nix::unistd::{getpgrp, getsid, tcgetpgrp, ttyname};
use rustix::termios::{tcgetwinsize, tcsetwinsize};

use crate::{Pty, os};
pub use signals::{Caught, Signals};

/// What a terminal that polls as writable takes without blocking.
const SAFE_WRITE: usize = 256;

/// The supervisor's two ends. Dropping it gives the user's terminal its modes back.
pub struct Terminal {
    /// Read it only after polling; write with [`Terminal::show`].
    pub user: File,
    /// `user` is the description that the user's shell holds, so it has to stay blocking.
    blocking: bool,
    /// The supervisor's end of the agent's pty. It never blocks.
    pub leader: File,
    /// Held so that the leader never reads as hung up while output is still to be drained.
    follower: File,
    /// Other programs of the same job may be using the terminal, so the keyboard is left alone
    /// until the agent asks for it.
    pub in_pipeline: bool,
    /// Whether the supervisor's standard error is the user's terminal.
    pub shows_errors: bool,
    /// The modes to give back. Present while the keyboard is taken.
    saved: Option<Termios>,
    /// What the pty was given in the background, when the modes were the shell's line editor's.
    provisional: Option<Termios>,
}

impl Terminal {
    /// Finds the user's terminal and makes a pty like it. `None` if the user has no terminal.
    pub fn open() -> io::Result<Option<(Terminal, Pty)>> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        let Some((user, stdio)) = find(streams)? else {
            return Ok(None);
        };
        let pty = openpty(None, &tcgetattr(&user)?)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let mut terminal = Terminal {
            blocking: !flags(user.as_fd()).contains(OFlag::O_NONBLOCK),
            user,
            leader: pty.master.into(),
            follower: pty.slave.try_clone()?.into(),
            shows_errors: stdio[2],
            in_pipeline: !stdio[0] || streams.into_iter().any(is_pipe),
            saved: None,
            provisional: None,
        };
        terminal.pass_size();
        if !terminal.in_foreground() {
            terminal.provisional = Some(tcgetattr(&terminal.follower)?);
        }
        let pty = Pty {
            follower: pty.slave,
            stdio,
            foreground: terminal.agent_starts_in_foreground(),
        };
        Ok(Some((terminal, pty)))
    }

    /// Writes as much to the user's terminal as it takes now.
    pub fn show(&self, bytes: &[u8]) -> io::Result<usize> {
        if !self.blocking {
            return (&self.user).write(bytes);
        }
        let mut writable = [PollFd::new(self.user.as_fd(), PollFlags::POLLOUT)];
        if poll(&mut writable, PollTimeout::ZERO)? == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        (&self.user).write(&bytes[..bytes.len().min(SAFE_WRITE)])
    }

    /// Whether the agent was given its pty's foreground at the start.
    pub fn agent_starts_in_foreground(&self) -> bool {
        !self.in_pipeline && self.provisional.is_none()
    }

    /// Whether this job may use the keyboard. A terminal with no job control has no background.
    pub fn in_foreground(&self) -> bool {
        tcgetpgrp(&self.user).map_or(true, |group| group == getpgrp())
    }

    pub fn has_keyboard(&self) -> bool {
        self.saved.is_some()
    }

    /// Whether the user's terminal is in modes that put a CR before each LF by themselves.
    pub fn adds_returns(&self) -> bool {
        let adding = OutputFlags::OPOST | OutputFlags::ONLCR;
        (self.in_pipeline || !self.has_keyboard())
            && tcgetattr(&self.user).is_ok_and(|modes| modes.output_flags.contains(adding))
    }

    /// Makes the user's terminal raw, so that the pty alone edits lines and makes signals.
    pub fn take_keyboard(&mut self) -> io::Result<()> {
        let usual = match &self.saved {
            Some(saved) => saved.clone(),
            None => tcgetattr(&self.user)?,
        };
        if self.provisional.take() == Some(tcgetattr(&self.follower)?) {
            tcsetattr(&self.follower, SetArg::TCSANOW, &usual)?;
        }
        let mut raw = usual.clone();
        cfmakeraw(&mut raw);
        if self.in_pipeline {
            // The rest of the pipeline still writes bare newlines.
            raw.output_flags = usual.output_flags;
        }
        tcsetattr(&self.user, SetArg::TCSANOW, &raw)?;
        self.saved = Some(usual);
        Ok(())
    }

    /// Gives the modes back, unless the terminal has passed to another job and is no longer ours to set.
    pub fn release_keyboard(&mut self) {
        if let Some(saved) = self.saved.take()
            && self.in_foreground()
        {
            // This fails only on a terminal that is gone.
            let _ = tcsetattr(&self.user, SetArg::TCSANOW, &saved);
        }
    }

    /// The rows and columns of the user's terminal; 24 by 80 if it does not say.
    pub fn size(&self) -> (u16, u16) {
        (tcgetwinsize(&self.user).ok())
            .map(|window| (window.ws_row, window.ws_col))
            .filter(|&(rows, columns)| rows > 0 && columns > 0)
            .unwrap_or((24, 80))
    }

    /// Gives the pty the user's size. If that is a change, the kernel tells the pty's foreground,
    /// and this returns true.
    pub fn pass_size(&self) -> bool {
        let before = tcgetwinsize(&self.follower).map(|window| (window.ws_row, window.ws_col));
        tcgetwinsize(&self.user).is_ok_and(|window| {
            let _ = tcsetwinsize(&self.leader, window);
            before != Ok((window.ws_row, window.ws_col))
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release_keyboard();
    }
}

/// The controlling terminal, else one on a standard stream; and which streams are that terminal.
fn find(streams: [BorrowedFd; 3]) -> io::Result<Option<(File, [bool; 3])>> {
    let device = |fd: BorrowedFd| fstat(fd).map(|status| status.st_rdev);
    if let Ok(user) = os::own_terminal().and_then(|path| open_afresh(&path)) {
        let (session, own) = (getsid(None)?, device(user.as_fd()));
        // The device too, so that on macOS this does not depend on how its C library finds a session.
        let is_own = |fd| tcgetsid(fd) == Ok(session) || device(fd) == own;
        return Ok(Some((user, streams.map(is_own))));
    }

    for stream in streams.into_iter().filter(IsTerminal::is_terminal) {
        let user = match ttyname(stream).map(|path| open_afresh(&path)) {
            Ok(Ok(user)) => user,
            // After `su`, the terminal is another user's and opens by no name.
            _ if flags(stream) & OFlag::O_ACCMODE == OFlag::O_RDWR => {
                stream.try_clone_to_owned()?.into()
            }
            _ => continue,
        };
        return Ok(Some((user, streams.map(|fd| device(fd) == device(stream)))));
    }
    Ok(None)
}

/// A description of our own, which can be non-blocking without the user's shell noticing.
fn open_afresh(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
        .open(path)
}

fn flags(fd: BorrowedFd) -> OFlag {
    OFlag::from_bits_truncate(fcntl(fd, FcntlArg::F_GETFL).unwrap_or(0))
}

/// Some shells build their pipelines from socket pairs.
fn is_pipe(fd: BorrowedFd) -> bool {
    let kind = fstat(fd).map(|status| status.st_mode & libc::S_IFMT);
    matches!(kind, Ok(libc::S_IFIFO | libc::S_IFSOCK))
}
