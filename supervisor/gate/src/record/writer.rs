//! The thread that works on the store in the background, so that no allowed action waits for it.

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::desk::Desk;

/// Writes the ledger's batches and reads what the bell was rung for, as long as the supervisor lives.
pub(crate) fn write_in_background(desk: &Desk) -> ! {
    let mut alarm = [PollFd::new(desk.recorder.alarm(), PollFlags::POLLIN)];
    loop {
        desk.recorder.silence();
        desk.read_changes();
        match desk.recorder.due_in() {
            Some(left) if left.is_zero() => desk.write_batch(),
            // Rounded up, or the last millisecond would be spent spinning.
            Some(left) => _ = poll(&mut alarm, left.as_millis() as u16 + 1),
            None => _ = poll(&mut alarm, PollTimeout::NONE),
        }
    }
}
