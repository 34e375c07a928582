//! The threads on which actions are judged. Starting one costs more than judging most commands
//! does, so a few stay for the next action.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use zapbox_sandbox::Errand;

use crate::lock;

/// Enough for one command at the shim and another at the exec gate.
const MOST_IDLE: usize = 2;

#[derive(Clone, Default)]
pub(crate) struct Workers {
    idle: Arc<Mutex<Vec<mpsc::SyncSender<Errand>>>>,
}

impl Workers {
    /// Hands `work` to an idle thread. If there is none, returns the errand that starts one, which
    /// a confined thread must not run: the new thread would be confined too.
    pub fn offer(&self, work: Errand) -> Option<Errand> {
        let idle = lock(&self.idle).pop();
        let work = match idle {
            Some(worker) => worker.send(work).err()?.0,
            None => work,
        };
        let workers = self.clone();
        Some(Box::new(move || {
            let _ = thread::Builder::new().spawn(move || workers.serve(work));
        }))
    }

    fn serve(&self, first: Errand) {
        let (worker, queue) = mpsc::sync_channel(1);
        for work in [first].into_iter().chain(queue) {
            work();
            let mut idle = lock(&self.idle);
            if idle.len() == MOST_IDLE {
                return;
            }
            idle.push(worker.clone());
        }
    }
}
