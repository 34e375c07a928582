//! Moves bytes between the user's terminal and the agent's pty without ever blocking on either.
//!
//! Each direction has its own queue and waits only for its own reader, so a big paste into an
//! agent that is busy writing cannot deadlock.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;

use nix::poll::PollFlags;
use zapbox_sandbox::Terminal;

use super::Interest;

/// A terminal often takes only part of a write. Topping the rest up saves a turn for it alone.
const READ_AHEAD: usize = 4096;

pub struct Relay {
    pub terminal: Terminal,
    pub to_user: Vec<u8>,
    pub to_agent: Vec<u8>,
    /// The user's terminal is gone. Output is thrown away, so that the agent never blocks on it.
    pub hung_up: bool,
}

impl Relay {
    pub fn new(terminal: Terminal) -> Relay {
        Relay {
            terminal,
            to_user: Vec::new(),
            to_agent: Vec::new(),
            hung_up: false,
        }
    }

    /// What to poll the user's terminal and the pty for. While `paused`, the agent's output stays
    /// in the pty, and the keyboard is read even if the agent is not taking input.
    pub fn interests(&self, paused: bool) -> [Interest<'_>; 2] {
        let events = |read, write| {
            let mut events = PollFlags::empty();
            events.set(PollFlags::POLLIN, read);
            events.set(PollFlags::POLLOUT, write);
            events
        };
        let read_keys = self.terminal.has_keyboard() && (paused || self.to_agent.is_empty());
        let user = events(read_keys, !self.to_user.is_empty());
        let agent = events(
            !paused && self.to_user.len() < READ_AHEAD,
            !self.to_agent.is_empty(),
        );
        [
            (!self.hung_up).then(|| (self.terminal.user.as_fd(), user)),
            Some((self.terminal.leader.as_fd(), agent)),
        ]
    }

    /// Reads what was typed, given what polling the user's terminal returned.
    pub fn read_user<'b>(&mut self, events: PollFlags, buffer: &'b mut [u8]) -> &'b [u8] {
        self.hung_up |=
            events.intersects(PollFlags::POLLHUP | PollFlags::POLLERR | PollFlags::POLLNVAL);
        if self.hung_up || !events.contains(PollFlags::POLLIN) || !self.terminal.has_keyboard() {
            return &[];
        }
        let count = self.terminal.user.read(buffer).unwrap_or(0);
        &buffer[..count]
    }

    /// Reads the agent's output, if there is any, and queues it for the user.
    pub fn read_agent<'b>(&mut self, buffer: &'b mut [u8]) -> &'b [u8] {
        let count = self.terminal.leader.read(buffer).unwrap_or(0);
        let output = &buffer[..count];
        let mut start = 0;
        if self.terminal.adds_returns() {
            // The pty has put a CR before each LF already, and one is enough.
            for at in memchr::memmem::find_iter(output, b"\r\n") {
                self.to_user.extend_from_slice(&output[start..at]);
                start = at + 1;
            }
        }
        self.to_user.extend_from_slice(&output[start..]);
        output
    }

    /// Writes as much of both queues as is taken now.
    pub fn flush(&mut self) {
        if self.hung_up || send(&mut self.to_user, |bytes| self.terminal.show(bytes)).is_err() {
            self.hung_up = true;
            self.to_user.clear();
        }
        let leader = &mut self.terminal.leader;
        if send(&mut self.to_agent, |bytes| leader.write(bytes)).is_err() {
            self.to_agent.clear();
        }
    }
}

fn send(queue: &mut Vec<u8>, write: impl FnOnce(&[u8]) -> io::Result<usize>) -> io::Result<()> {
    if !queue.is_empty() {
        match write(queue) {
            Ok(count) => drop(queue.drain(..count)),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
