//! A shim or a hook that waits on the gate's socket.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_gate::Asker;
use zapbox_shim::wire::{Message, Reply};

pub(crate) struct ShimClient(pub UnixStream);

impl ShimClient {
    pub fn send(&self, message: impl Message) -> io::Result<()> {
        message.send(&self.0)
    }
}

impl Asker for ShimClient {
    /// The shim sends nothing while it waits, so a readable socket is a closed one.
    fn is_waiting(&self) -> bool {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, PollTimeout::ZERO) != Ok(1)
    }

    fn tell(&self, line: &str) {
        let _ = self.send(Reply::Say(line.to_owned()));
    }
}
