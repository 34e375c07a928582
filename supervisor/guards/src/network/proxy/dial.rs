//! Connects to the first of several addresses that answers.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, SockaddrStorage, connect, setsockopt, socket, sockopt,
};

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
            Some(Err(errno)) => {
                failure = errno.into();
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

fn begin(address: &SocketAddr) -> nix::Result<TcpStream> {
    let family = match address {
        SocketAddr::V4(_) => AddressFamily::Inet,
        SocketAddr::V6(_) => AddressFamily::Inet6,
    };
    let socket = new_socket(family)?;
    // Otherwise a server that vanished would hold one of our connections for good.
    setsockopt(&socket, sockopt::KeepAlive, &true)?;
    match connect(socket.as_raw_fd(), &SockaddrStorage::from(*address)) {
        Ok(()) | Err(Errno::EINPROGRESS) => Ok(socket.into()),
        Err(errno) => Err(errno),
    }
}

#[cfg(target_os = "linux")]
fn new_socket(family: AddressFamily) -> nix::Result<OwnedFd> {
    let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
    socket(family, SockType::Stream, flags, None)
}

/// A program started between these steps does not get it: `detach` closes what is spare.
#[cfg(target_os = "macos")]
fn new_socket(family: AddressFamily) -> nix::Result<OwnedFd> {
    use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
    let socket = socket(family, SockType::Stream, SockFlag::empty(), None)?;
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    fcntl(&socket, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(socket)
}

fn first_settled(trying: &[TcpStream]) -> Option<usize> {
    let mut watched: Vec<_> = trying
        .iter()
        .map(|attempt| PollFd::new(attempt.as_fd(), PollFlags::POLLOUT))
        .collect();
    poll(&mut watched, HEAD_START).ok()?;
    watched.iter().position(|fd| fd.any() == Some(true))
}
