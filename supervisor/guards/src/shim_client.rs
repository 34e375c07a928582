//! A shim or a hook that waits on the gate's socket.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_gate::Asker;
use zapbox_shim::wire::Reply;

pub(crate) struct ShimClient<'a>(pub &'a UnixStream);

impl Asker for ShimClient<'_> {
    /// The shim sends nothing while it waits, so a readable socket is a closed one.
    fn is_waiting(&self) -> bool {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, PollTimeout::ZERO) != Ok(1)
    }

    fn tell(&self, line: &str) {
        let _ = Reply::Say(line.to_owned()).send(&mut &*self.0);
    }
}
