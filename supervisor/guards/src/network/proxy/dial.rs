//! Connects to the first of several addresses that answers.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::libc::EINPROGRESS;
use nix::poll::{PollFd, PollFlags, poll};
use socket2::{Domain, Socket, Type};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Milliseconds that an address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: u16 = 250;

pub fn dial(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let deadline = Instant::now() + CONNECT_TIMEOUT;
    let (mut untried, mut trying) = (addresses.iter(), Vec::new());
    let mut failure = io::Error::from(io::ErrorKind::ConnectionRefused);
    while Instant::now() < deadline {
        match untried.next().map(begin) {
            Some(Ok(attempt)) => trying.push(attempt),
            Some(Err(error)) => {
                failure = error;
                continue;
            }
            None if trying.is_empty() => return Err(failure),
            None => {}
        }
        if let Some(settled) = first_settled(&trying) {
            let stream = trying.swap_remove(settled);
            match stream.take_error()? {
                Some(error) => failure = error,
                None => return stream.set_nonblocking(false).map(|()| stream),
            }
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn begin(address: &SocketAddr) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(*address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    // Otherwise a server that vanished would hold one of our connections for good.
    socket.set_keepalive(true)?;
    match socket.connect(&(*address).into()) {
        Err(error) if error.raw_os_error() != Some(EINPROGRESS) => Err(error),
        _ => Ok(socket.into()),
    }
}

fn first_settled(trying: &[TcpStream]) -> Option<usize> {
    let mut watched: Vec<_> = trying
        .iter()
        .map(|attempt| PollFd::new(attempt.as_fd(), PollFlags::POLLOUT))
        .collect();
    poll(&mut watched, HEAD_START).ok()?;
    watched.iter().position(|fd| fd.any() == Some(true))
}
