//! Waiting for a condition instead of a fixed time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long any one wait may take. Generous, since only a failing test waits it out.
pub const LIMIT: Duration = Duration::from_secs(120);

/// Returns once `condition` holds; panics naming `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let held = poll(LIMIT, || condition().then_some(()));
    assert!(held.is_some(), "timed out waiting until {what}");
}

/// Tries `attempt`, less and less often, until it gives a value or `limit` has passed.
pub(crate) fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    let mut pause = Duration::from_millis(1);
    loop {
        let late = Instant::now() >= deadline;
        let value = attempt();
        if value.is_some() || late {
            return value;
        }
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}

/// Like [`poll`], and gives up early once `process` has ended.
pub(crate) fn poll_to_the_end<P, T>(
    limit: Duration,
    process: &mut P,
    has_ended: fn(&mut P) -> bool,
    mut attempt: impl FnMut(&P) -> Option<T>,
) -> Option<T> {
    poll(limit, || {
        // Asked first, so that the last attempt sees all of the output.
        let ended = has_ended(process);
        let value = attempt(process);
        (value.is_some() || ended).then_some(value)
    })?
}
