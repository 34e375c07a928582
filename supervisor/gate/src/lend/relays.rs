//! Where the session reaches the relays for git and `gh`.

use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::thread;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_base::Host;

use crate::Gate;
use crate::socket::PAUSE_AFTER_FAULT;

pub struct Relays {
    pub git: TcpListener,
    pub gh: UnixListener,
    /// The hosts that the owner's `gh` is logged in to.
    pub gh_logins: Vec<Host>,
}

pub(crate) fn serve(gate: &Gate, Relays { git, gh, .. }: &Relays) -> ! {
    let take_git = || {
        git.accept()
            .map(|(stream, _)| gate.in_thread(move |gate| drop(gate.relay_git(stream))))
    };
    let take_gh = || {
        gh.accept()
            .map(|(stream, _)| gate.in_thread(move |gate| drop(gate.relay_gh(stream))))
    };
    loop {
        let mut watched = [git.as_fd(), gh.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut watched, PollTimeout::NONE);
        let [for_git, for_gh] = watched.map(|fd| fd.any() == Some(true));
        if (for_git && take_git().is_err()) | (for_gh && take_gh().is_err()) {
            thread::sleep(PAUSE_AFTER_FAULT);
        }
    }
}
