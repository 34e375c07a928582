//! Whether a shim has gone. The end of its input closes only one direction, and is not that.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, poll};

/// With no event asked for, Linux reports only a hang-up. macOS reports nothing, so there we look
/// again after so many milliseconds.
const LOOK_AGAIN: Option<u16> = if cfg!(target_os = "macos") {
    Some(50)
} else {
    None
};

pub fn has_hung_up(shim: &UnixStream) -> bool {
    hangs_up_within(shim, Some(0))
}

pub fn await_hangup(shim: &UnixStream) {
    while !hangs_up_within(shim, LOOK_AGAIN) {}
}

fn hangs_up_within(mut shim: &UnixStream, milliseconds: Option<u16>) -> bool {
    let mut watched = [PollFd::new(shim.as_fd(), PollFlags::empty())];
    // Even an empty write fails once nobody can read it.
    poll(&mut watched, milliseconds) == Ok(1) || (LOOK_AGAIN.is_some() && shim.write(&[]).is_err())
}
