//! Moves bytes between two connections. Each direction has a thread and ends on its own.

use std::io::{BufRead, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use socket2::SockRef;

use super::peer::Reader;

/// After this many bytes a stream is worth a pipe, where the kernel can splice.
const BULK: u64 = 128 * 1024;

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
            let _ = SockRef::from(sink).set_linger(Some(Duration::ZERO));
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
            #[cfg(target_os = "linux")]
            if let Some(pipe) = super::splice::Pipe::take() {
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
