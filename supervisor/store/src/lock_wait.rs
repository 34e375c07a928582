//! How long a write waits for a database that another program has locked.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

/// For one write.
pub const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(30);
/// Outlasts another session's write.
const BRIEF: Duration = Duration::from_millis(40);
/// In milliseconds, as are the rest.
const LONGEST_SLEEP: u64 = 10;
const AFTER_A_STOP: u64 = 2000;

/// What all of this process's connections together may still wait.
static ALLOWED: AtomicU64 = AtomicU64::new(u64::MAX);

thread_local! {
    static WAIT_LIMIT: Cell<Duration> = const { Cell::new(LONGEST_LOCK_WAIT) };
}

/// For a process that has been told to end. It also cuts short a wait that has begun.
pub fn limit_lock_waits() {
    ALLOWED.fetch_min(AFTER_A_STOP, Relaxed);
}

/// For writes that can be tried again later: they fail soon if the database is locked.
pub fn without_waiting<T>(work: impl FnOnce() -> T) -> T {
    let before = WAIT_LIMIT.replace(BRIEF);
    let result = work();
    WAIT_LIMIT.set(before);
    result
}

/// SQLite's busy handler. Returns whether to try again.
pub(crate) fn wait_for_lock(tries: i32) -> bool {
    let tries = u64::from(tries.unsigned_abs());
    let sleep = LONGEST_SLEEP.min(tries + 1);
    let waits = Duration::from_millis(tries * LONGEST_SLEEP) < WAIT_LIMIT.get()
        && (ALLOWED.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(sleep))).is_ok();
    if waits {
        thread::sleep(Duration::from_millis(sleep));
    }
    waits
}
