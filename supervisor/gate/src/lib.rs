//! Turns an action into a yes or a no: the verdict, then grants, then a probe, and the ledger's entry.
//!
//! The session holds the [`Gate`], through which the owner answers. Each guard holds a
//! [`GateHandle`], which can ask and record, but cannot answer a probe or reach the store.

#![forbid(unsafe_code)]

mod asker;
mod decide;
mod grants;
mod ledger;
mod messages;
mod probe_queue;
mod rate_limit;
mod wakeup;

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use zapbox_base::Clock;
use zapbox_policy::{Policy, Subject};
use zapbox_store::{Answer, Error, Probe, Store, Wakeup};

pub use asker::Asker;
pub use decide::{Decision, Question};
pub use grants::{Covers, Grants, Holder, Identity, Lasts};
pub use ledger::{RawAction, Redactor};
pub use messages::flag_for;
use probe_queue::ProbeQueue;

/// Marks the journal with this label. The error says why the checkpoint is not whole.
pub type Checkpoint = Box<dyn Fn(&str) -> Result<(), String> + Send + Sync>;

pub struct Settings {
    pub policy: Policy,
    pub clock: Clock,
    /// How long a probe waits. `None` when nobody could answer one.
    pub probe_timeout: Option<Duration>,
    /// How long a probe stays with the terminal before it goes to the phone. `None`: no chat is linked.
    pub grace: Option<Duration>,
    /// `--max-time`.
    pub max_time: Option<Duration>,
    /// The posture at the start: `--probe yes`.
    pub asks_all: bool,
    /// The rules that `--approve` names.
    pub approved: Vec<String>,
    /// Whether the agent has no prompt until [`Gate::end_start_up`]. What it runs before then is its own
    /// start-up, which the posture does not ask about.
    pub awaits_prompt: bool,
    /// Says what an action would change, given the reason that the probe has already.
    pub stake: fn(&Subject, &str) -> Option<String>,
    /// It is called between the owner's yes and the action.
    pub checkpoint: Checkpoint,
}

/// The session's side of its gate. Clones share it.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

/// A guard's side of the gate.
#[derive(Clone)]
pub struct GateHandle(Arc<Shared>);

struct Shared {
    settings: Settings,
    grants: Grants,
    probes: ProbeQueue,
    is_out_of_time: AtomicBool,
    is_paused: AtomicBool,
    is_starting_up: AtomicBool,
    refused_any: AtomicBool,
}

impl Gate {
    pub fn open(
        session: String,
        store: Store,
        wakeup: Wakeup,
        redactor: Redactor,
        settings: Settings,
    ) -> io::Result<Gate> {
        let deadline = settings.max_time.map(|time| settings.clock.now() + time);
        let shared = Arc::new(Shared {
            grants: Grants::new(settings.clock.clone(), &settings.approved),
            probes: ProbeQueue::new(session, store, redactor, &settings)?,
            is_out_of_time: false.into(),
            is_paused: false.into(),
            is_starting_up: settings.awaits_prompt.into(),
            refused_any: false.into(),
            settings,
        });
        let (listener, writer) = (Arc::clone(&shared), Arc::clone(&shared));
        thread::Builder::new().spawn(move || wakeup::listen(&listener, &wakeup, deadline))?;
        thread::Builder::new().spawn(move || writer.probes.work_on_store())?;
        Ok(Gate(shared))
    }

    pub fn handle(&self) -> GateHandle {
        GateHandle(Arc::clone(&self.0))
    }

    /// Readable when [`Gate::waiting`] or [`Gate::stop_requested`] may have changed.
    pub fn changes(&self) -> BorrowedFd<'_> {
        self.0.probes.changes()
    }

    /// This session's waiting probes, oldest first. Clears [`Gate::changes`].
    pub fn waiting(&self) -> Vec<Probe> {
        self.0.probes.waiting()
    }

    /// Records an answer given at the session's terminal.
    pub fn answer(&self, probe: &str, answer: Answer) -> Result<(), Error> {
        self.0.probes.answer(probe, answer)
    }

    /// Call it before the agent gets its first prompt.
    pub fn end_start_up(&self) {
        self.0.is_starting_up.store(false, SeqCst);
    }

    pub fn stop_requested(&self) -> bool {
        self.0.probes.is_stopping()
    }

    /// Whether it was the time limit that stopped the session.
    pub fn is_out_of_time(&self) -> bool {
        self.0.is_out_of_time.load(SeqCst)
    }

    /// Whether the session's processes are held until the owner says yes.
    pub fn is_paused(&self) -> bool {
        self.0.is_paused.load(SeqCst)
    }

    pub fn refused_any(&self) -> bool {
        self.0.refused_any.load(SeqCst)
    }

    /// Denies the waiting probes, and forgets what was approved but has not begun.
    pub fn withdraw_all(&self) -> Result<(), Error> {
        self.0.grants.revoke(Holder::Next, |_| true);
        lock(&self.0.probes.store).withdraw_probes_of(&self.0.probes.session)
    }

    /// Records the session's end, which denies whatever still waits.
    pub fn close(&self, exit_status: u8, files_changed: Option<u64>) -> Result<(), Error> {
        self.0.probes.close(exit_status, files_changed)
    }

    /// Removes the ledger's entries and the sessions that are older than `keep`.
    pub fn prune_ledger(
        &self,
        keep: Duration,
        also: zapbox_store::ForgetAlso,
    ) -> Result<(), Error> {
        let store = lock(&self.0.probes.store);
        store.prune_ledger(keep)?;
        store.prune_sessions(keep, also)
    }

    /// What the owner has to be told and cannot answer. Each line is returned once.
    pub fn take_notices(&self) -> Vec<String> {
        self.0.probes.take_notices()
    }

    /// Sends the owner a line that needs no answer, if a chat is linked.
    pub fn tell_phone(&self, text: &str) {
        self.0.probes.tell_phone(&lock(&self.0.probes.store), text);
    }

    /// How often each rule with `observe = true` has matched.
    pub fn observations(&self) -> Result<Vec<(String, u32)>, Error> {
        lock(&self.0.probes.store).observations(&self.0.probes.session)
    }

    /// Makes text fit for the state folder.
    pub fn redactor(&self) -> &Redactor {
        &self.0.probes.recorder.redactor
    }
}

/// A thread that panicked has refused its action, and left nothing half done under these locks.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
