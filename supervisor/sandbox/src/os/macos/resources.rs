//! What macOS says about processes and writing. It grows its swap as needed, so only the disk limits memory.

use super::libproc;
use crate::Process;
use crate::os::limit::{Limit, Usage, user_limit};

pub fn machine_limits() -> Vec<Limit> {
    Vec::from_iter(user_limit(users_processes))
}

/// Far from the limit, the machine's count stands in for the user's, which takes a search.
fn users_processes(limit: u64) -> Option<u64> {
    let all = Some(libproc::pids().len() as u64).filter(|all| *all < limit / 2);
    all.or_else(|| Some(Process::all().count() as u64))
}

pub fn usage_of(process: Process) -> Usage {
    let usage = libproc::usage(process.pid).ok();
    Usage {
        process,
        // Threads do not count towards the limit.
        threads: 1,
        memory: usage.map_or(0, |it| it.ri_phys_footprint),
        written: [usage.map_or(0, |it| it.ri_diskio_byteswritten); 2],
        files: Vec::new(),
    }
}
