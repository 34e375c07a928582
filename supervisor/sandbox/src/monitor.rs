//! The monitor: the small process between the supervisor and the agent.
//!
//! It leads the agent's terminal session, so that stops are reported; it keeps track of orphans, so
//! that daemons stay in the tree; and it kills the tree when the agent ends or the supervisor dies.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, killpg};

use nix::unistd::{Pid, getpgid, getpgrp, tcgetpgrp, tcsetpgrp};

use crate::os::Descendants;
use crate::os::wait::wait_any;
use crate::terminal::Caught;

// Each message, in either direction, is a kind and one byte of detail.
const SIGNAL: u8 = b's';
const SIGNAL_GROUP: u8 = b'g';
const RESUME: u8 = b'r';
const END: u8 = b'e';
const STOPPED: u8 = b'z';
const EXITED: u8 = b'x';

const KILLED: u8 = 128 + Signal::SIGKILL as u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Stopped(Signal),
    /// The agent's status, 128+N for a signal. The whole tree is gone.
    Exited(u8),
}

/// The supervisor's handle on the monitor. Dropping it ends the session.
pub struct Monitor {
    pub(crate) pid: Pid,
    pub(crate) channel: UnixStream,
    /// Says whether a write is still held back. Only the file broker holds any.
    pub(crate) holds_writes: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Monitor {
    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    /// Blocks unless the monitor's descriptor is readable.
    pub fn next_event(&mut self) -> Event {
        match receive(&self.channel) {
            Ok([STOPPED, signal]) => {
                Event::Stopped(signal_numbered(signal).unwrap_or(Signal::SIGSTOP))
            }
            Ok([_, status]) => Event::Exited(status),
            // The monitor was killed, so its work falls to the supervisor.
            Err(_) => {
                Descendants::of(self.pid()).kill();
                Event::Exited(KILLED)
            }
        }
    }

    /// False while a write that was held back has yet to be reviewed, which can outlast the agent.
    pub fn is_settled(&self) -> bool {
        !self.holds_writes.as_ref().is_some_and(|holds| holds())
    }

    /// Signals the agent alone.
    pub fn signal(&self, signal: Signal) {
        send(&self.channel, [SIGNAL, signal as u8]);
    }

    /// Signals what a terminal would: the job in the pty's foreground, else the agent's group.
    pub fn signal_group(&self, signal: Signal) {
        send(&self.channel, [SIGNAL_GROUP, signal as u8]);
    }

    /// Gives the agent the pty's foreground, or takes it away, and continues it.
    pub fn resume(&self, foreground: bool) {
        send(&self.channel, [RESUME, foreground.into()]);
    }

    /// Kills the whole tree. [`Event::Exited`] follows.
    pub fn end(&self) {
        send(&self.channel, [END, 0]);
    }
}

impl AsFd for Monitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Drop for Monitor {
    /// Returns once the tree is gone, which is when the monitor closes its end.
    fn drop(&mut self) {
        self.end();
        while receive(&self.channel).is_ok() {}
    }
}

/// The monitor's own side. It runs with every signal blocked but SIGCHLD.
pub(crate) struct MonitorLoop {
    pub agent: Pid,
    pub channel: UnixStream,
    pub terminal: Option<OwnedFd>,
}

impl MonitorLoop {
    /// Runs until the tree is gone. Returns whether the supervisor was still there to be told.
    pub fn run(&self) -> bool {
        let mut descendants = Descendants::of(std::process::id());
        let status = self.follow_agent(&mut descendants).unwrap_or(KILLED);
        descendants.kill();
        (&self.channel).write_all(&[EXITED, status]).is_ok()
    }

    fn follow_agent(&self, descendants: &mut Descendants) -> io::Result<u8> {
        let children = Caught::children()?;
        loop {
            // First, since the agent can have ended before there was a handler.
            children.silence();
            if let Some(status) = self.reap() {
                return Ok(status);
            }

            let mut watched = [children.as_fd(), self.channel.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            match poll(&mut watched, descendants.keep_track()) {
                Err(Errno::EINTR) => continue,
                polled => polled?,
            };
            if watched[1].any().unwrap_or(true) {
                match receive(&self.channel)? {
                    [END, _] => return Ok(self.reap().unwrap_or(KILLED)),
                    [kind, detail] => self.carry_out(kind, detail),
                }
            }
        }
    }

    /// Collects every child that has changed, and returns the agent's status if it has ended.
    fn reap(&self) -> Option<u8> {
        while let Ok(Some((child, status))) = wait_any(libc::WNOHANG | libc::WUNTRACED) {
            if child != self.agent {
                continue;
            } else if libc::WIFSTOPPED(status) {
                send(&self.channel, [STOPPED, libc::WSTOPSIG(status) as u8]);
            } else if libc::WIFSIGNALED(status) {
                return Some(128 + libc::WTERMSIG(status) as u8);
            } else {
                return Some(libc::WEXITSTATUS(status) as u8);
            }
        }
        None
    }

    /// An order fails only when its target has just ended, which the next turn reports.
    fn carry_out(&self, kind: u8, detail: u8) {
        let group = getpgid(Some(self.agent)).unwrap_or(self.agent);
        let _ = match kind {
            SIGNAL => kill(self.agent, signal_numbered(detail)),
            SIGNAL_GROUP => {
                let foreground = self
                    .terminal
                    .as_ref()
                    .and_then(|terminal| tcgetpgrp(terminal).ok());
                let job = foreground.filter(|job| job.as_raw() > 1 && *job != getpgrp());
                killpg(job.unwrap_or(group), signal_numbered(detail))
            }
            _ => {
                if let Some(terminal) = &self.terminal {
                    let _ = tcsetpgrp(terminal, if detail == 0 { getpgrp() } else { group });
                }
                killpg(group, Signal::SIGCONT)
            }
        };
    }
}

fn signal_numbered(number: u8) -> Option<Signal> {
    Signal::try_from(i32::from(number)).ok()
}

/// If the other side is gone, the next read says so.
fn send(mut channel: &UnixStream, message: [u8; 2]) {
    let _ = channel.write_all(&message);
}

fn receive(mut channel: &UnixStream) -> io::Result<[u8; 2]> {
    let mut message = [0; 2];
    channel.read_exact(&mut message).map(|()| message)
}
