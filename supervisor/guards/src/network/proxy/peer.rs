//! One end of a proxied connection, and how long it may take before the payload.

use std::io::{self, BufReader, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

pub type Reader<'a> = BufReader<Peer<'a>>;

pub struct Peer<'a> {
    pub stream: &'a TcpStream,
    /// For all reads together, so that a byte now and then does not keep a connection alive.
    deadline: Option<Instant>,
}

impl Peer<'_> {
    pub fn reader(stream: &TcpStream, timeout: Duration) -> Reader<'_> {
        let _ = stream.set_nodelay(true);
        BufReader::new(Peer {
            stream,
            deadline: Some(Instant::now() + timeout),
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
