//! The threads on which actions are judged. Starting one costs more than judging most commands
//! does, so a few stay for the next action.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use zapbox_gate::lock;
use zapbox_sandbox::UnconfinedJob;
use zapbox_sandbox::resources::descriptor_limit;

/// Enough for one command at the shim and another at the exec gate.
const MOST_IDLE: usize = 2;
/// What a supervisor has open in any case.
const OTHER_DESCRIPTORS: usize = 32;

type Idle = Mutex<Vec<mpsc::SyncSender<UnconfinedJob>>>;

pub(crate) struct Workers {
    idle: Arc<Idle>,
    /// Each piece of work holds a clone.
    busy: Arc<()>,
    most: usize,
}

impl Workers {
    /// Work beyond the `most` that are under way is dropped, and with it its asker, which is a refusal.
    pub fn new(most: usize) -> Workers {
        Workers {
            idle: Arc::default(),
            busy: Arc::default(),
            // Each holds a descriptor, and the broker needs the rest for every open.
            most: most.min((descriptor_limit().saturating_sub(OTHER_DESCRIPTORS) / 2).max(2)),
        }
    }

    pub fn is_full(&self) -> bool {
        Arc::strong_count(&self.busy) > self.most
    }

    /// Gives an action a thread, so that one that waits holds up no other.
    pub fn run(&self, work: impl FnOnce() + Send + 'static) {
        if let Some(start_thread) = self.offer(work) {
            start_thread();
        }
    }

    /// Hands `work` to an idle thread. If there is none, returns the job that starts one, which
    /// a confined thread must not run: the new thread would be confined too.
    pub fn offer(&self, work: impl FnOnce() + Send + 'static) -> Option<UnconfinedJob> {
        let slot = (!self.is_full()).then(|| Arc::clone(&self.busy))?;
        let work: UnconfinedJob = Box::new(move || {
            work();
            drop(slot);
        });
        let idle = lock(&self.idle).pop();
        let work = match idle {
            Some(worker) => worker.send(work).err()?.0,
            None => work,
        };
        let idle = Arc::clone(&self.idle);
        Some(Box::new(move || {
            let _ = thread::Builder::new().spawn(move || Workers::serve(&idle, work));
        }))
    }

    fn serve(idle: &Idle, first: UnconfinedJob) {
        let (worker, queue) = mpsc::sync_channel(1);
        for work in [first].into_iter().chain(queue) {
            work();
            let mut idle = lock(idle);
            if idle.len() == MOST_IDLE {
                return;
            }
            idle.push(worker.clone());
        }
    }
}
