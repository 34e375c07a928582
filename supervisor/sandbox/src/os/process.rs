//! A process, known by its id and its start. The rest of what is known about one is the platform's.

use std::iter;
use std::time::SystemTime;

/// Ends a walk up the tree that a reused id has turned into a circle.
const DEEPEST_LINEAGE: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// Its session in the sense of `setsid`.
    pub sid: u32,
    /// On Linux, rounded down to 10 ms.
    pub started: SystemTime,
}

/// An id is reused; an id with its start time is not.
impl PartialEq for Process {
    fn eq(&self, other: &Process) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }
}

impl Process {
    pub fn is_alive(&self) -> bool {
        Process::find(self.pid).is_ok_and(|now| now == *self)
    }

    /// This process, its parent, and so on up.
    pub fn lineage(self) -> impl Iterator<Item = Process> {
        iter::successors(Some(self), |child| Process::find(child.parent).ok()).take(DEEPEST_LINEAGE)
    }
}
