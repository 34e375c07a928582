//! Threads for work that must wait, so that the notification loop never does.
//!
//! A thread inherits the Landlock rules of the one that starts it. The loop's thread is confined,
//! so whatever needs the store is started by a thread that is not.

use std::sync::{Arc, mpsc};
use std::{io, thread};

use nix::sys::signal::SigSet;

use crate::UnconfinedJob;
use crate::linux::confine::drop_capabilities;

/// Beyond this, work is dropped, and with it the call that it held, which is a refusal.
const MOST_AT_ONCE: usize = 512;

pub struct Threads {
    jobs: mpsc::Sender<UnconfinedJob>,
    running: Arc<()>,
}

impl Threads {
    /// Call it from a thread that is not confined.
    pub fn start() -> io::Result<Threads> {
        let (jobs, queue) = mpsc::channel::<UnconfinedJob>();
        thread::Builder::new().spawn(|| queue.into_iter().for_each(|job| job()))?;
        Ok(Threads {
            jobs,
            running: Arc::default(),
        })
    }

    /// Runs something that returns at once, unconfined.
    pub fn run_unconfined(&self, job: impl FnOnce() + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
    }

    pub fn outside(&self, work: impl FnOnce() + Send + 'static) {
        let running = Arc::clone(&self.running);
        self.run_unconfined(move || start(running, work));
    }

    /// On a thread that is like the broker's in all else: it has no capabilities and takes no signal.
    pub fn without_landlock(&self, work: impl FnOnce() + Send + 'static) {
        self.outside(|| {
            if SigSet::all().thread_set_mask().is_ok() && drop_capabilities().is_ok() {
                work();
            }
        });
    }

    pub fn inside(&self, work: impl FnOnce() + Send + 'static) {
        start(Arc::clone(&self.running), work);
    }
}

/// Each thread holds one reference to `running`, which is how they are counted.
fn start(running: Arc<()>, work: impl FnOnce() + Send + 'static) {
    if Arc::strong_count(&running) <= MOST_AT_ONCE {
        let _ = thread::Builder::new().spawn(move || {
            let _counted = running;
            work();
        });
    }
}
