//! The processes of a session at one moment, so that those that came later can be ended.

use crate::os::{below, signal};

use crate::{Monitor, Process, Signal};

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
                let _ = signal(process, Signal::SIGKILL);
            }
            seen.extend(&newcomers);
            newcomers.is_empty()
        })
    }
}
