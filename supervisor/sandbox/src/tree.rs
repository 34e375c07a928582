//! The processes of a session at one moment, so that those that came later can be ended.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;

use crate::{Monitor, Process};

/// Ends a chase after something that forks as fast as it is killed.
const MOST_ROUNDS: usize = 100;

pub struct Tree {
    monitor: u32,
    members: Vec<Process>,
}

impl Tree {
    pub fn of(monitor: &Monitor) -> Tree {
        Tree {
            monitor: monitor.pid(),
            members: below(monitor.pid()).collect(),
        }
    }

    /// Kills each process that has joined the session since, but the spared. False if more keep coming.
    pub fn end_newcomers(&self, is_spared: impl Fn(&Process) -> bool) -> bool {
        // The dead stay listed until their parents collect them.
        let mut seen = self.members.clone();
        (0..MOST_ROUNDS).any(|_| {
            let mut newcomers =
                Vec::from_iter(below(self.monitor).filter(|one| !seen.contains(one)));
            // Parents first, or a script would go on to its next line.
            newcomers.sort_by_cached_key(|process| process.lineage().count());
            for process in newcomers.iter().filter(|one| !is_spared(one)) {
                // It fails only when the process has just ended.
                let _ = kill(process);
            }
            seen.extend(&newcomers);
            newcomers.is_empty()
        })
    }
}

fn below(monitor: u32) -> impl Iterator<Item = Process> {
    Process::all().filter(move |process| process.lineage().any(|above| above.parent == monitor))
}

/// Through a descriptor, because the id of a process that is not our child can be reused at any time.
fn kill(process: &Process) -> nix::Result<()> {
    // SAFETY: the call takes two integers.
    let raw = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, process.pid, 0) })?;
    // SAFETY: the kernel made this descriptor in the call above, and nothing else holds its number.
    let pinned = unsafe { OwnedFd::from_raw_fd(raw as RawFd) };
    if !process.is_alive() {
        return Ok(());
    }
    let (send, no_details) = (
        libc::SYS_pidfd_send_signal,
        std::ptr::null::<libc::siginfo_t>(),
    );
    // SAFETY: the only pointer is null, which the call allows.
    Errno::result(unsafe { libc::syscall(send, pinned.as_raw_fd(), libc::SIGKILL, no_details, 0) })
        .map(drop)
}
