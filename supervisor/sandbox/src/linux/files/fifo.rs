//! Opening a FIFO for writing, which waits for a reader.

use std::os::fd::{AsFd, OwnedFd};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::linux::listener::Call;
use crate::linux::pinned::reopen;

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Polls, since a blocked open could be ended neither by the caller's death nor by its signals.
pub fn open(call: Call, fifo: &OwnedFd, flags: OFlag) {
    let mut pause = Duration::from_micros(100);
    while call.is_waiting() {
        match reopen(fifo.as_fd(), flags | OFlag::O_NONBLOCK) {
            Err(Errno::ENXIO) if !flags.contains(OFlag::O_NONBLOCK) => {}
            opened => {
                return match opened
                    .and_then(|file| fcntl(&file, FcntlArg::F_SETFL(flags)).map(|_| file))
                {
                    Ok(file) => call.give(file.as_fd(), flags.contains(OFlag::O_CLOEXEC)),
                    Err(errno) => call.fail(errno),
                };
            }
        }
        if call.caller.has_signal_to_handle() {
            return call.interrupt();
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
