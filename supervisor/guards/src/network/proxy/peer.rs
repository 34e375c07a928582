//! One end of a proxied connection, and the bounds on what it may send before the payload.

use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// The most bytes in a request's or a response's line and headers.
pub const LONGEST_HEAD: u64 = 64 * 1024;
pub const MOST_HEADERS: usize = 256;

pub type Reader<'a> = BufReader<Peer<'a>>;

pub struct Peer<'a> {
    pub stream: &'a TcpStream,
    /// For all reads together, so that a byte now and then does not keep a connection alive.
    deadline: Option<Instant>,
}

impl Peer<'_> {
    pub fn reader(stream: &TcpStream, patience: Duration) -> Reader<'_> {
        let _ = stream.set_nodelay(true);
        BufReader::new(Peer {
            stream,
            deadline: Some(Instant::now() + patience),
        })
    }

    /// A stream may be silent for as long as it likes.
    pub fn lift_deadline(&mut self) -> io::Result<()> {
        self.deadline = None;
        self.stream.set_read_timeout(None)
    }
}

impl Read for Peer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(deadline) = self.deadline {
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.stream.set_read_timeout(Some(left))?;
        }
        loop {
            return match self.stream.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    Err(io::ErrorKind::TimedOut.into())
                }
                read => read,
            };
        }
    }
}

/// Lines up to and including the first empty one, and not a byte more.
pub fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut from, mut head) = (from.take(LONGEST_HEAD), Vec::new());
    loop {
        let start = head.len();
        from.read_until(b'\n', &mut head)?;
        match &head[start..] {
            b"\r\n" | b"\n" => return Ok(head),
            [.., b'\n'] => {}
            _ if from.limit() == 0 => return Err(invalid("the headers are longer than 64 KiB")),
            _ => return Err(invalid("the connection ended before the headers did")),
        }
    }
}

pub fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}
