//! Opening a FIFO, which waits for its other end.

use std::os::fd::{AsFd, OwnedFd};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, SpliceFFlags, fcntl, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::pipe2;

use crate::linux::listener::Call;
use crate::linux::pinned::reopen;
use crate::linux::portable::ACCESS;

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Polls, since a blocked open could be ended neither by the caller's death nor by its signals.
pub fn open(call: Call, fifo: &OwnedFd, flags: OFlag, give: impl FnOnce(Call, OwnedFd)) {
    let waits = !flags.contains(OFlag::O_NONBLOCK);
    let open = || reopen(fifo.as_fd(), flags | OFlag::O_NONBLOCK);
    let (mut opened, mut pause) = (open(), Duration::from_micros(100));
    while call.is_waiting() {
        match &opened {
            Err(Errno::ENXIO) if waits => {}
            // A reader's end opens at once, and stays open so that a writer's can.
            Ok(file) if waits && !flags.intersects(ACCESS) && !has_met_writer(file) => {}
            _ => {
                return match opened
                    .and_then(|file| fcntl(&file, FcntlArg::F_SETFL(flags)).map(|_| file))
                {
                    Ok(file) => give(call, file),
                    Err(errno) => call.fail(errno),
                };
            }
        }
        if call.caller.has_signal_to_handle() {
            return call.interrupt();
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
        opened = opened.or_else(|_| open());
    }
}

/// `tee` takes nothing out, and gives 0 only with no writer. `poll` sees one that has come and gone.
fn has_met_writer(reader: &OwnedFd) -> bool {
    let copy = |(_kept_open, sink)| tee(reader, sink, 1, SpliceFFlags::SPLICE_F_NONBLOCK);
    let mut watched = [PollFd::new(reader.as_fd(), PollFlags::POLLIN)];
    pipe2(OFlag::O_CLOEXEC).and_then(copy) != Ok(0)
        || poll(&mut watched, PollTimeout::ZERO) == Ok(1)
}
