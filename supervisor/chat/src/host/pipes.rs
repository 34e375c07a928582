//! The pipes to the agent. None of them blocks, so an agent that stops reading holds up nothing.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::PollFlags;
use serde_json::Value;
use zapbox_agents::acp::{Call, LARGEST_FRAME, Line, Lines};
use zapbox_session::Interest;

use super::diagnostics::Diagnostics;

/// With this many bytes of ours unread, the agent is not heard until it reads.
const LARGEST_BACKLOG: usize = 2 * LARGEST_FRAME;
const CHUNK: usize = 16 << 10;

pub struct AgentPipes {
    pub diagnostics: Diagnostics,
    /// When the agent's output ended.
    pub closed: Option<Instant>,
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    backlog: VecDeque<u8>,
    lines: Lines,
    unread: VecDeque<Line>,
    last_request: u64,
}

impl AgentPipes {
    /// Returns the agent's stdin, stdout and stderr too.
    pub fn new(diagnostics: Diagnostics) -> io::Result<(AgentPipes, [OwnedFd; 3])> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        for ours in [input.1.as_fd(), output.0.as_fd(), errors.0.as_fd()] {
            fcntl(ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let pipes = AgentPipes {
            diagnostics,
            closed: None,
            stdin: Some(input.1),
            stdout: Some(output.0),
            stderr: Some(errors.0),
            backlog: VecDeque::new(),
            lines: Lines::default(),
            unread: VecDeque::new(),
            last_request: 0,
        };
        Ok((pipes, [input.0.into(), output.1.into(), errors.1.into()]))
    }

    /// Returns the id that the reply will have.
    pub fn request(&mut self, call: Call) -> u64 {
        self.last_request += 1;
        self.send(&call.request(self.last_request));
        self.last_request
    }

    pub fn send(&mut self, frame: &Value) {
        self.backlog.extend(format!("{frame}\n").as_bytes());
        self.flush();
    }

    pub fn next_line(&mut self) -> Option<Line> {
        self.unread.pop_front()
    }

    pub fn interests(&self) -> [Interest<'_>; 3] {
        let stdin = self.stdin.as_ref().filter(|_| !self.backlog.is_empty());
        let stdout = (self.stdout.as_ref()).filter(|_| self.backlog.len() < LARGEST_BACKLOG);
        [
            stdin.map(|pipe| (pipe.as_fd(), PollFlags::POLLOUT)),
            stdout.map(|pipe| (pipe.as_fd(), PollFlags::POLLIN)),
            (self.stderr.as_ref()).map(|pipe| (pipe.as_fd(), PollFlags::POLLIN)),
        ]
    }

    /// Moves what can be moved without waiting. False if nothing came.
    pub fn exchange(&mut self) -> bool {
        self.flush();
        let mut chunk = [0; CHUNK];
        let errors = read(&mut self.stderr, &mut chunk);
        self.diagnostics.keep_stderr(&chunk[..errors]);
        if self.backlog.len() >= LARGEST_BACKLOG {
            return errors > 0;
        }
        let output = read(&mut self.stdout, &mut chunk);
        self.unread.extend(self.lines.feed(&chunk[..output]));
        if self.stdout.is_none() {
            self.closed.get_or_insert_with(Instant::now);
        }
        errors + output > 0
    }

    /// The end of its input tells an agent to exit.
    pub fn hang_up(&mut self) {
        self.stdin = None;
    }

    fn flush(&mut self) {
        while let Some(stdin) = &mut self.stdin
            && !self.backlog.is_empty()
        {
            match stdin.write(self.backlog.as_slices().0) {
                Ok(count) => drop(self.backlog.drain(..count)),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return,
                Err(_) => self.hang_up(),
            }
        }
        // Gives back the room that an image took.
        self.backlog = VecDeque::new();
    }
}

/// Lets go of the pipe at its end.
fn read(pipe: &mut Option<PipeReader>, chunk: &mut [u8]) -> usize {
    match pipe.as_mut().map(|pipe| pipe.read(chunk)) {
        Some(Ok(count @ 1..)) => return count,
        Some(Err(cause)) if cause.kind() == ErrorKind::WouldBlock => {}
        _ => *pipe = None,
    }
    0
}
