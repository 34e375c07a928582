//! Moves bytes between two connections. Each direction has a thread and ends on its own.

use std::io::{self, BufRead, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice};
use nix::libc::linger;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{setsockopt, sockopt};

use super::peer::Reader;

/// After this many bytes a stream is worth a pipe, through which the kernel moves it uncopied.
const BULK: u64 = 128 * 1024;
const PIPE_SIZE: i32 = 512 * 1024;
/// Pipes count against an allowance that the user's other programs share.
const MOST_PIPES: usize = 16;
/// A stream that is silent for so many milliseconds gives its pipe back.
const IDLE: u16 = 200;

static PIPES: AtomicUsize = AtomicUsize::new(0);

/// The side of a direction that failed.
pub enum Broken {
    Source,
    Sink,
}

impl Broken {
    pub fn source<E>(_: E) -> Broken {
        Broken::Source
    }

    pub fn sink<E>(_: E) -> Broken {
        Broken::Sink
    }
}

pub fn both_ways(
    mut client: Reader,
    mut server: Reader,
    up: impl FnOnce(&mut Reader, &TcpStream) -> Result<(), Broken> + Send,
    down: impl FnOnce(&mut Reader, &TcpStream) -> Result<(), Broken>,
) {
    let (near, far) = (client.get_ref().stream, server.get_ref().stream);
    if client.get_mut().lift_deadline().is_err() || server.get_mut().lift_deadline().is_err() {
        return;
    }
    thread::scope(|scope| {
        let upward = move || pass_on_end(up(&mut client, far), far);
        if thread::Builder::new().spawn_scoped(scope, upward).is_ok() {
            pass_on_end(down(&mut server, near), near);
        }
    });
}

fn pass_on_end(end: Result<(), Broken>, sink: &TcpStream) {
    let _ = match end {
        Ok(()) => sink.shutdown(Shutdown::Write),
        // What the sink said before it went is still on its way in the other direction.
        Err(Broken::Sink) => Ok(()),
        // A stream that was cut must not look complete: wake the other direction, then reset.
        Err(Broken::Source) => {
            let at_once = linger {
                l_onoff: 1,
                l_linger: 0,
            };
            let _ = setsockopt(sink, sockopt::Linger, &at_once);
            sink.shutdown(Shutdown::Read)
        }
    };
}

pub fn to_end(from: &mut Reader, to: &TcpStream) -> Result<(), Broken> {
    copy(from, to, u64::MAX)
}

/// Copies until the source ends, and at most `left` bytes.
pub fn copy(from: &mut Reader, mut to: &TcpStream, mut left: u64) -> Result<(), Broken> {
    let mut run = 0;
    while left > 0 {
        if run >= BULK && from.buffer().is_empty() {
            run = 0;
            if let Some(pipe) = Pipe::take() {
                left -= pipe.carry(from.get_ref().stream, to, left)?;
                continue;
            }
        }
        let bytes = from.fill_buf().map_err(Broken::source)?;
        let count = left.min(bytes.len() as u64);
        if count == 0 {
            break;
        }
        to.write_all(&bytes[..count as usize])
            .map_err(Broken::sink)?;
        from.consume(count as usize);
        (left, run) = (left - count, run + count);
    }
    Ok(())
}

struct Pipe(io::PipeReader, io::PipeWriter);

impl Pipe {
    fn take() -> Option<Pipe> {
        if PIPES.load(Relaxed) >= MOST_PIPES {
            return None;
        }
        let (reader, writer) = io::pipe().ok()?;
        let _ = fcntl(&writer, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
        PIPES.fetch_add(1, Relaxed);
        Some(Pipe(reader, writer))
    }

    /// Moves up to `most` bytes while they keep coming, and says how many.
    fn carry(&self, from: &TcpStream, to: &TcpStream, most: u64) -> Result<u64, Broken> {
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
