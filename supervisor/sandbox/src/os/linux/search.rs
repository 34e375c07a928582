//! Finding processes that fork and exit faster than `/proc` can be listed.

use std::iter;

use super::procfs::read;
use crate::Process;

/// Ends a chase on a machine that starts processes faster than they can be looked up.
const MOST_NEWBORN: usize = 10_000;

/// Every process, and then each that has been born since, until none is newer. Act on each as it comes.
pub fn all_and_newborn() -> impl Iterator<Item = Process> {
    let newest = || {
        read("/proc/loadavg")
            .split_whitespace()
            .nth(4)?
            .parse()
            .ok()
    };
    let next = move |pid: &u32| newest().filter(|newest| newest > pid).map(|_| pid + 1);
    // `from_fn` looks for the next only when it is wanted, where `successors` would look ahead.
    let mut last = newest();
    let newborn = iter::from_fn(move || {
        last = next(&last?);
        last
    });
    let newborn = newborn.take(MOST_NEWBORN);
    Process::all().chain(newborn.filter_map(|pid| Process::find(pid).ok()))
}

/// The processes of the session that this monitor leads. One may come twice.
pub fn search_session(monitor: u32) -> impl Iterator<Item = Process> {
    let is_member = move |process: Process| process.lineage().any(|above| above.parent == monitor);
    // If its parent ends while the lineage is read, it has a new one.
    let adopted = |it: &Process| (Process::find(it.pid).ok()).filter(|now| now.parent != it.parent);
    all_and_newborn().filter(move |it| is_member(*it) || adopted(it).is_some_and(is_member))
}
