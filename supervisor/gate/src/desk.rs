//! Where probes wait for the owner.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, SystemTime};

use zapbox_store::{Answer, Error, Medium, Outcome, Probe, Status, Store};

use crate::{Asker, lock, words};

/// Nobody tells us when an asker dies, so a waiting probe looks this often.
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Desk {
    pub session: String,
    store: Mutex<Store>,
    rung: Condvar,
    waiting: Mutex<Vec<Probe>>,
    stopping: AtomicBool,
    /// A byte written to the second end makes the first readable.
    changes: (UnixStream, UnixStream),
}

impl Desk {
    pub fn new(session: String, store: Store) -> io::Result<Desk> {
        let changes = UnixStream::pair()?;
        changes.0.set_nonblocking(true)?;
        changes.1.set_nonblocking(true)?;
        Ok(Desk {
            session,
            store: store.into(),
            rung: Condvar::new(),
            waiting: Mutex::default(),
            stopping: false.into(),
            changes,
        })
    }

    /// Puts a probe to the owner and waits until it is settled.
    pub fn ask(&self, probe: &Probe, asker: &dyn Asker) -> Result<Outcome, Error> {
        if self.is_stopping() {
            return Ok(Outcome::Withdrawn);
        }
        lock(&self.store).add_probe(probe)?;
        asker.tell(&words::waiting(probe));
        lock(&self.waiting).push(probe.clone());
        self.announce();
        let outcome = self.wait(probe, asker);
        lock(&self.waiting).retain(|other| other.id != probe.id);
        self.announce();
        outcome
    }

    fn wait(&self, probe: &Probe, asker: &dyn Asker) -> Result<Outcome, Error> {
        let mut store = lock(&self.store);
        loop {
            if let Some(outcome) = store.outcome(&probe.id)? {
                return Ok(outcome);
            }
            if !asker.is_waiting() {
                return store.abandon(&probe.id, Outcome::Withdrawn);
            }
            // By the wall clock, so that the hours a laptop sleeps count.
            let Ok(left) = probe.deadline.duration_since(SystemTime::now()) else {
                return store.abandon(&probe.id, Outcome::Expired);
            };
            store = self
                .rung
                .wait_timeout(store, left.min(LOOK_EVERY))
                .unwrap_or_else(|poisoned| poisoned.into_inner())
                .0;
        }
    }

    /// Something in the store has changed: an answer, or a request to stop.
    pub fn hear_bell(&self) {
        // If the store cannot say, the session goes on, and its probes are denied for the same cause.
        if let Ok(Some(Status::Stopping)) = lock(&self.store).status(&self.session) {
            self.stopping.store(true, Ordering::Relaxed);
            self.announce();
        }
        self.rung.notify_all();
    }

    pub fn answer(&self, probe: &str, answer: Answer) -> Result<(), Error> {
        let recorded = lock(&self.store).answer(probe, answer, Medium::Terminal);
        if matches!(recorded, Ok(()) | Err(Error::Settled { .. })) {
            lock(&self.waiting).retain(|other| other.id != probe);
            self.announce();
        }
        recorded
    }

    pub fn close(&self, exit_status: u8) -> Result<(), Error> {
        self.stopping.store(true, Ordering::Relaxed);
        lock(&self.store).end_session(&self.session, exit_status)
    }

    pub fn waiting(&self) -> Vec<Probe> {
        while (&self.changes.0)
            .read(&mut [0; 64])
            .is_ok_and(|count| count > 0)
        {}
        lock(&self.waiting).clone()
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn changes(&self) -> BorrowedFd<'_> {
        self.changes.0.as_fd()
    }

    /// A full socket is readable already.
    fn announce(&self) {
        let _ = (&self.changes.1).write(&[0]);
    }
}
