//! The thread that listens for the session's wakeup and keeps `--max-time`. It never touches the
//! store, so no fault of the store's can hold up a stop.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_store::Wakeup;

use crate::Shared;

/// In milliseconds. A wait does not follow the wall clock, so the clock is read this often.
const LONGEST_WAIT: u128 = 1000;

pub(crate) fn listen(gate: &Shared, wakeup: &Wakeup, deadline: Option<SystemTime>) -> ! {
    let mut watched = [PollFd::new(wakeup.as_fd(), PollFlags::POLLIN)];
    loop {
        let deadline = deadline.filter(|_| !gate.probes.is_stopping());
        let wait = match deadline.map(|time| time.duration_since(gate.settings.clock.now())) {
            None => PollTimeout::NONE,
            Some(Ok(left)) => (left.as_millis().min(LONGEST_WAIT) as u16 + 1).into(),
            Some(Err(_)) => {
                gate.is_out_of_time.store(true, Ordering::SeqCst);
                gate.probes.stop();
                continue;
            }
        };
        if poll(&mut watched, wait) == Ok(1) {
            if wakeup.drain() {
                gate.probes.stop();
            }
            gate.probes.note_wakeup();
        }
    }
}
