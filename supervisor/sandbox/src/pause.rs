//! Pausing and resuming all of a session's processes.
//!
//! A process is held as a debugger holds it: no SIGCONT ends that, and its parent sees no stop. One
//! that cannot be traced gets SIGSTOP, again and again.

use std::thread;
use std::time::{Duration, Instant};

use crate::os::{Tracer, search_session, signal};
use crate::{Process, Signal};

/// How long to wait for the last process to halt. One that is inside a long call halts after it.
const LONGEST_START: Duration = Duration::from_secs(1);
/// How often to look for a process that was missed, once all that were found are traced.
const SEARCH_EVERY: Duration = Duration::from_secs(2);

/// Only the thread that paused a session can resume it, so keep this on one thread.
pub struct Pause {
    monitor: u32,
    tracer: Tracer,
    /// Those that got SIGSTOP, in that order.
    signalled: Vec<Process>,
    next_search: Instant,
}

impl Pause {
    pub fn of(monitor: u32) -> Pause {
        Pause {
            monitor,
            tracer: Tracer::default(),
            signalled: Vec::new(),
            next_search: Instant::now(),
        }
    }

    /// Call [`Pause::maintain`] several times a second from now on.
    pub fn begin(&mut self) {
        let began = Instant::now();
        while (self.search() || !self.tracer.collect()) && began.elapsed() < LONGEST_START {
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Halts whatever runs, and lets the parents of killed processes collect them.
    pub fn maintain(&mut self) {
        self.tracer.collect();
        if self.next_search <= Instant::now() {
            self.search();
        }
    }

    /// Resumes the session. Call it again soon if it returns false.
    pub fn end(&mut self) -> bool {
        // Children first, or a shell would take its job for suspended.
        for process in self.signalled.drain(..).rev() {
            let _ = signal(&process, Signal::SIGCONT);
        }
        self.tracer.release()
    }

    /// Returns whether it found anything new, which may have started something else meanwhile.
    fn search(&mut self) -> bool {
        let mut found = 0;
        for process in search_session(self.monitor) {
            found += self.tracer.hold(&process).unwrap_or_else(|| {
                // It fails only when the process has just ended.
                let _ = signal(&process, Signal::SIGSTOP);
                let is_new = !self.signalled.contains(&process);
                self.signalled.extend(is_new.then_some(process));
                is_new.into()
            });
        }
        let is_secure = found == 0 && self.signalled.is_empty();
        self.next_search = Instant::now() + SEARCH_EVERY * u32::from(is_secure);
        found > 0
    }
}
