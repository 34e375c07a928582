//! `--max-time`. It goes by the wall clock, so that the hours a laptop sleeps count.

use std::sync::atomic::Ordering;
use std::time::SystemTime;

use nix::poll::PollTimeout;

use crate::Gate;

/// In milliseconds. A wait does not follow the wall clock, so the clock is read this often.
const LONGEST_WAIT: u128 = 1000;

impl Gate {
    /// Stops the session if its time is up. Returns how soon to be called again.
    pub(crate) fn enforce_time_limit(&self) -> PollTimeout {
        let Some(deadline) = self.0.deadline.filter(|_| !self.stop_requested()) else {
            return PollTimeout::NONE;
        };
        if let Ok(left) = deadline.duration_since(SystemTime::now()) {
            return (left.as_millis().min(LONGEST_WAIT) as u16 + 1).into();
        }
        self.0.is_out_of_time.store(true, Ordering::SeqCst);
        self.0.desk.stop();
        PollTimeout::NONE
    }

    /// Whether it was the time limit that stopped the session.
    pub fn is_out_of_time(&self) -> bool {
        self.0.is_out_of_time.load(Ordering::SeqCst)
    }
}
