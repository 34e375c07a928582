//! Linux can move a stream through a pipe without copying it.

use std::io;
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice};
use nix::poll::{PollFd, PollFlags, poll};

use super::relay::Broken;

const PIPE_SIZE: i32 = 512 * 1024;
/// Pipes count against an allowance that the user's other programs share.
const MOST_PIPES: usize = 16;
/// A stream that is silent for so many milliseconds gives its pipe back.
const IDLE: u16 = 200;

static PIPES: AtomicUsize = AtomicUsize::new(0);

pub struct Pipe(io::PipeReader, io::PipeWriter);

impl Pipe {
    pub fn take() -> Option<Pipe> {
        if PIPES.load(Relaxed) >= MOST_PIPES {
            return None;
        }
        let (reader, writer) = io::pipe().ok()?;
        let _ = fcntl(&writer, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
        PIPES.fetch_add(1, Relaxed);
        Some(Pipe(reader, writer))
    }

    /// Moves up to `most` bytes while they keep coming, and says how many.
    pub fn carry(&self, from: &TcpStream, to: &TcpStream, most: u64) -> Result<u64, Broken> {
        let mut moved = 0;
        let mut readable = [PollFd::new(from.as_fd(), PollFlags::POLLIN)];
        while moved < most && poll(&mut readable, IDLE) == Ok(1) {
            let wanted = (most - moved).min(PIPE_SIZE as u64) as usize;
            let mut held = shift(from, &self.1, wanted).map_err(Broken::source)?;
            if held == 0 {
                break;
            }
            moved += held as u64;
            while held > 0 {
                held -= shift(&self.0, to, held).map_err(Broken::sink)?;
            }
        }
        Ok(moved)
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        PIPES.fetch_sub(1, Relaxed);
    }
}

fn shift(from: impl AsFd, to: impl AsFd, most: usize) -> nix::Result<usize> {
    loop {
        match splice(&from, None, &to, None, most, SpliceFFlags::empty()) {
            Err(Errno::EINTR) => {}
            moved => return moved,
        }
    }
}
