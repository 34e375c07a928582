//! Keeps a session's servers to this machine.
//!
//! A socket is tied to the loopback device, which only a capability can undo. Its address stays as
//! the server chose it, so one on `::` still takes both 127.0.0.1 and ::1.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{getsockopt, setsockopt, sockopt::BindToDevice};
use nix::sys::stat::fstat;
use rustix::net::{AddressFamily, sockopt::socket_domain};

use super::Sockets;
use crate::linux::listener::Call;
use crate::linux::lock;

const LOOPBACK: &str = "lo";

impl Sockets {
    /// Made here for every kind of socket, since the caller could swap its descriptor for another.
    pub fn listen(&self, call: Call) {
        let listened = call.take(call.args[0] as RawFd).and_then(|socket| {
            let inode = fstat(&socket)?.st_ino;
            if socket_domain(&socket).is_ok_and(|family| family != AddressFamily::UNIX) {
                keep_to_loopback(&socket)?;
                // It may have had no `bind`.
                self.peers.note_bound(inode);
            }
            lock(&self.copies).release(inode);
            // SAFETY: the call takes two integers.
            Errno::result(unsafe { libc::listen(socket.as_raw_fd(), call.args[1] as i32) })
        });
        call.finish(listened.map(|_| 0));
    }
}

pub fn keep_to_loopback(socket: &OwnedFd) -> nix::Result<()> {
    match getsockopt(socket, BindToDevice) {
        Ok(device) if device == LOOPBACK => Ok(()),
        _ => setsockopt(socket, BindToDevice, &LOOPBACK.into()),
    }
}
