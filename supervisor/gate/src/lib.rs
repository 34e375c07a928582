//! Turns an action into a yes or a no: the verdict, then grants, then a probe, and the ledger's entry.
//!
//! The session holds the [`Gate`], through which the owner answers. Each guard holds a
//! [`GateHandle`], which can ask and record, but cannot answer a probe or reach the store.

#![forbid(unsafe_code)]

mod attempts;
mod decide;
mod grants;
mod ledger;
mod limits;
mod messages;
mod probe_queue;
mod rate_limit;
mod threads;

use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::Duration;
use std::{io, thread};

use zapbox_base::{Clock, Opening};
use zapbox_policy::{Policy, Ruling, Subject};
use zapbox_store::{Answer, Error, Medium, OpeningReply, Probe, Store, Wakeup};

pub use decide::{Asker, Decision, Question};
pub use grants::{ApprovedPush, Covers, Grants, Holder, Identity, Lasts};
use ledger::Recorder;
pub use ledger::{RawAction, Redactor};
pub use limits::Limit;
pub use messages::flag_for;
use probe_queue::ProbeQueue;

/// Marks the journal with this label. The error says why the checkpoint is not whole.
pub type Checkpoint = Box<dyn Fn(&str) -> Result<(), String> + Send + Sync>;

/// Keeps the owner's "never" about this ruling for later sessions, or says why it cannot.
pub type SaveDenial = Box<dyn Fn(&Ruling) -> Result<(), String> + Send + Sync>;

/// Carries out a `zapbox allow`.
pub type Opener = Box<dyn Fn(&Opening) -> OpeningReply + Send + Sync>;

pub struct Settings {
    pub policy: Policy,
    pub clock: Clock,
    /// How long a probe waits. `None` when nobody could answer one.
    pub probe_timeout: Option<Duration>,
    /// How long a probe stays with the terminal before it goes to the phone. `None`: no chat is linked.
    pub grace: Option<Duration>,
    /// `--max-time`.
    pub max_time: Option<Duration>,
    /// `--max-tokens`.
    pub max_tokens: Option<u64>,
    /// The posture at the start: `--probe yes`.
    pub asks_all: bool,
    /// The rules that `--approve` and `rules.approve` name.
    pub approved: Vec<String>,
    /// Whether the agent has no prompt until [`Gate::end_start_up`]. What it runs before then is its own
    /// start-up, which the posture does not ask about.
    pub awaits_prompt: bool,
    /// Says what an action would change, given the reason that the probe has already.
    pub stake: fn(&Subject, &str) -> Option<String>,
    /// It is called between the owner's yes and the action.
    pub checkpoint: Checkpoint,
    pub save_denial: SaveDenial,
}

/// The session's side of its gate. Clones share it.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

/// A guard's side of the gate.
#[derive(Clone)]
pub struct GateHandle(Arc<Shared>);

struct Shared {
    session: String,
    settings: Settings,
    grants: Grants,
    recorder: Recorder,
    /// Taken before `probes`, and held while a probe is added or settled.
    store: Mutex<Store>,
    probes: Mutex<ProbeQueue>,
    /// Has every waiting probe look again. It goes with the lock of `store`.
    look_again: Condvar,
    /// Lines for the owner that need no answer.
    notices: Mutex<Vec<String>>,
    /// Such lines on their way to the store, for the phone.
    for_phone: Mutex<Vec<String>>,
    attempts: Mutex<attempts::Attempts>,
    /// The report of such attempts, on its way to the store.
    unsaved_report: Mutex<Option<String>>,
    count: Mutex<limits::Count>,
    limit_reached: OnceLock<Limit>,
    opener: OnceLock<Opener>,
    /// Held from an opening to its reply, since the opening may be what lets the session end.
    replying: Mutex<()>,
    /// A byte written to the second end makes the first readable.
    changes: (UnixStream, UnixStream),
    /// A wakeup has come, and the store has not been read since.
    has_wakeup: AtomicBool,
    asks_all: AtomicBool,
    is_stopping: AtomicBool,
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
        let changes = UnixStream::pair()?;
        changes.0.set_nonblocking(true)?;
        changes.1.set_nonblocking(true)?;
        let (wake_writer, woken) = mpsc::sync_channel(1);
        let shared = Arc::new(Shared {
            grants: Grants::new(settings.clock.clone(), &settings.approved),
            recorder: Recorder::new(
                session.clone(),
                redactor,
                settings.clock.clone(),
                wake_writer,
            ),
            store: store.into(),
            probes: Mutex::default(),
            look_again: Condvar::new(),
            notices: Mutex::default(),
            for_phone: Mutex::default(),
            attempts: Mutex::default(),
            unsaved_report: Mutex::default(),
            count: Mutex::default(),
            limit_reached: OnceLock::new(),
            opener: OnceLock::new(),
            replying: Mutex::new(()),
            changes,
            has_wakeup: false.into(),
            asks_all: settings.asks_all.into(),
            is_stopping: false.into(),
            is_paused: false.into(),
            is_starting_up: settings.awaits_prompt.into(),
            refused_any: false.into(),
            session,
            settings,
        });
        let (listener, writer) = (Arc::clone(&shared), Arc::clone(&shared));
        thread::Builder::new().spawn(move || listener.listen(&wakeup, deadline))?;
        thread::Builder::new().spawn(move || writer.work_on_store(&woken))?;
        Ok(Gate(shared))
    }

    pub fn handle(&self) -> GateHandle {
        GateHandle(Arc::clone(&self.0))
    }

    pub fn take_openings_with(&self, opener: Opener) {
        let _ = self.0.opener.set(opener);
    }

    /// Readable when [`Gate::waiting`] or [`Gate::stop_requested`] may have changed.
    pub fn changes(&self) -> BorrowedFd<'_> {
        self.0.changes.0.as_fd()
    }

    /// This session's waiting probes, oldest first. Clears [`Gate::changes`].
    pub fn waiting(&self) -> Vec<Probe> {
        while let Ok(1..) = (&self.0.changes.0).read(&mut [0; 64]) {}
        self.0.waiting()
    }

    /// Records an answer given at the session's terminal.
    pub fn answer(&self, probe: &str, mut answer: Answer) -> Result<(), Error> {
        if let Answer::Deny {
            reason: Some(reason),
            ..
        } = &mut answer
        {
            *reason = self.redactor().text(reason);
        }
        lock(&self.0.store).answer(probe, answer, Medium::Terminal)
    }

    /// Call it before the agent gets its first prompt.
    pub fn end_start_up(&self) {
        self.0.is_starting_up.store(false, SeqCst);
    }

    pub fn stop_requested(&self) -> bool {
        self.0.is_stopping()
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
        lock(&self.0.store).withdraw_probes_of(&self.0.session)
    }

    /// Records the session's end, which denies whatever still waits.
    pub fn close(&self, exit_status: u8, files_changed: Option<u64>) -> Result<(), Error> {
        let (session, recorder) = (&self.0.session, &self.0.recorder);
        self.0.is_stopping.store(true, SeqCst);
        let _replied = lock(&self.0.replying);
        let store = lock(&self.0.store);
        self.0.send_to_phone(&store);
        let written = (recorder.flush(&store)).and_then(|()| self.0.write_usage(&store));
        let ended = written.and_then(|()| store.end_session(session, exit_status, files_changed));
        ended.inspect_err(|_| {
            let unwritten = recorder.take_unwritten();
            let _ = store.end_session_later(session, exit_status, files_changed, unwritten);
        })
    }

    /// Removes the ledger's entries and the sessions that are older than `keep`.
    pub fn prune_ledger(
        &self,
        keep: Duration,
        also: zapbox_store::ForgetAlso,
    ) -> Result<(), Error> {
        let store = lock(&self.0.store);
        store.prune_ledger(keep)?;
        store.prune_sessions(keep, also)
    }

    /// What the owner has to be told and cannot answer. Each line is returned once.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.notices))
    }

    /// Sends the owner a line that needs no answer, if a chat is linked.
    pub fn tell_phone(&self, text: &str) {
        self.0.tell_phone(&lock(&self.0.store), text);
    }

    /// How often each rule with `observe = true` has matched.
    pub fn observations(&self) -> Result<Vec<(String, u32)>, Error> {
        lock(&self.0.store).observations(&self.0.session)
    }

    /// Makes text fit for the state folder.
    pub fn redactor(&self) -> &Redactor {
        &self.0.recorder.redactor
    }
}

/// A thread that panicked has refused its action, and left nothing half done under these locks.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
