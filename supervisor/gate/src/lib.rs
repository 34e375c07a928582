//! Turns an action into a yes or a no: policy, then grants, then a probe.

#![forbid(unsafe_code)]

mod allowances;
mod commands;
mod decide;
mod desk;
mod exec;
mod files;
mod flood;
mod grants;
mod hook;
mod lend;
pub mod network;
mod pass;
mod permission;
mod record;
mod runaway;
mod socket;
mod time_limit;
mod turns;
mod words;
mod workers;
pub mod world;

use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use zapbox_policy::Policy;
use zapbox_sandbox::Errand;
use zapbox_store::{Answer, Probe, Store, Wakeup};
use zapbox_undo::Journal;

use allowances::Allowances;
use desk::Desk;
pub use files::{Files, Refusal, SaveDisposable};
use grants::Grants;
pub use hook::Stage;
pub use lend::GH_PLACEHOLDER;
pub use lend::relays::Relays;
pub use pass::Pass;
pub use permission::Permission;
use record::Issuers;
pub use record::Redactor;
pub use record::flag_for;
use workers::Workers;
use world::Scratch;

/// Actions being judged or waiting at once. Further ones are refused.
const MOST_AT_ONCE: usize = 512;

pub struct Setup {
    pub session: String,
    pub policy: Policy,
    pub scratch: Scratch,
    pub store: Store,
    pub redactor: Redactor,
    /// zapbox's state folder, which the session cannot reach.
    pub state: PathBuf,
    pub bell: Wakeup,
    pub socket: UnixListener,
    /// How long a probe waits. `None` when nobody could answer one.
    pub probe_timeout: Option<Duration>,
    /// How long a probe stays with the terminal before it goes to the phone. `None`: no chat is linked.
    pub grace: Option<Duration>,
    /// `--max-time`.
    pub max_time: Option<Duration>,
    /// Where the session writes. Their disks are watched.
    pub writable: Vec<PathBuf>,
    /// The posture at the start: `--probe yes`.
    pub asks_all: bool,
    /// The rules that `--approve` names.
    pub approved: Vec<String>,
    /// Whether every exec reaches the gate.
    pub exec_gate: bool,
    /// The file that the shims link to.
    pub shim: PathBuf,
    /// Whether the agent's hook reports each of its commands and tool calls.
    pub hooked: bool,
    /// Whether the agent has no prompt until [`Gate::end_start_up`]. What it runs before then is its own
    /// start-up, which the posture does not ask about.
    pub awaits_prompt: bool,
    /// `None` without the file broker.
    pub files: Option<Files>,
    pub network: network::Setup,
    /// `None` without the sandbox, and then no HTTPS login is lent.
    pub relays: Option<Relays>,
}

/// Why a session's end was not recorded.
#[derive(Debug, thiserror::Error)]
pub enum Unrecorded {
    #[error(transparent)]
    Store(#[from] zapbox_store::Error),
    #[error(transparent)]
    Journal(#[from] zapbox_undo::Error),
}

/// One session's gate. Clones share it.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

struct Shared {
    policy: Policy,
    scratch: Scratch,
    grants: Mutex<Grants>,
    issuers: Mutex<Issuers>,
    loans: Mutex<lend::Loans>,
    visits: Mutex<Vec<Arc<lend::Visit>>>,
    logins: lend::Logins,
    allowances: Mutex<Allowances>,
    desk: Desk,
    state: PathBuf,
    probe_timeout: Option<Duration>,
    grace: Option<Duration>,
    deadline: Option<SystemTime>,
    is_out_of_time: AtomicBool,
    is_paused: AtomicBool,
    passes: Mutex<pass::Passes>,
    exec_gate: bool,
    shim: PathBuf,
    hooked: bool,
    is_starting_up: AtomicBool,
    /// The host of a conversation gives the prompts, and begins each turn itself.
    has_host: bool,
    files: Option<Files>,
    network: network::Network,
    refused_any: AtomicBool,
    workers: Workers,
}

/// Whoever is held up until the gate has decided.
trait Asker {
    fn is_waiting(&self) -> bool;
    /// Shows a line where the command's own errors would go.
    fn tell(&self, line: &str);
}

impl Gate {
    pub fn open(setup: Setup) -> io::Result<Gate> {
        let gate = Gate(Arc::new(Shared {
            policy: setup.policy,
            issuers: Issuers::new(setup.scratch.monitor, setup.scratch.agent.clone()).into(),
            scratch: setup.scratch,
            grants: Mutex::default(),
            loans: Mutex::default(),
            state: setup.state,
            visits: Mutex::default(),
            passes: Mutex::default(),
            logins: lend::Logins::new(setup.relays.iter().flat_map(|relays| &relays.gh_logins)),
            allowances: Allowances::in_advance(setup.approved).into(),
            desk: Desk::new(
                setup.session,
                setup.store,
                setup.redactor,
                setup.asks_all,
                setup.grace.is_some(),
            )?,
            probe_timeout: setup.probe_timeout,
            grace: setup.grace,
            deadline: setup.max_time.map(|time| SystemTime::now() + time),
            is_out_of_time: false.into(),
            is_paused: false.into(),
            exec_gate: setup.exec_gate,
            shim: setup.shim,
            hooked: setup.hooked,
            is_starting_up: setup.awaits_prompt.into(),
            has_host: setup.awaits_prompt,
            files: setup.files,
            network: network::Network::new(setup.network),
            refused_any: false.into(),
            workers: Workers::default(),
        }));
        let served = gate.clone();
        thread::Builder::new().spawn(move || socket::serve(&served, &setup.socket, &setup.bell))?;
        let served = gate.clone();
        thread::Builder::new().spawn(move || record::write_in_background(&served.0.desk))?;
        // Now, since no thread can start once processes have run out.
        let served = gate.clone();
        thread::Builder::new().spawn(move || runaway::watch(&served, setup.writable))?;
        if let Some(relays) = setup.relays {
            let served = gate.clone();
            thread::Builder::new().spawn(move || lend::relays::serve(&served, &relays))?;
        }
        Ok(gate)
    }

    /// Readable when [`Gate::waiting`] or [`Gate::stop_requested`] may have changed.
    pub fn changes(&self) -> BorrowedFd<'_> {
        self.0.desk.changes()
    }

    /// This session's waiting probes, oldest first. Clears [`Gate::changes`].
    pub fn waiting(&self) -> Vec<Probe> {
        self.0.desk.waiting()
    }

    /// Records an answer given at the session's terminal.
    pub fn answer(&self, probe: &str, answer: Answer) -> Result<(), zapbox_store::Error> {
        self.0.desk.answer(probe, answer)
    }

    /// Call it before the agent gets its first prompt.
    pub fn end_start_up(&self) {
        self.0.is_starting_up.store(false, Ordering::SeqCst);
    }

    pub fn stop_requested(&self) -> bool {
        self.0.desk.is_stopping()
    }

    /// `None` without the file broker.
    pub fn journal(&self) -> Option<&Journal> {
        self.0.files.as_ref().map(Files::journal)
    }

    /// Denies the waiting probes, and forgets what was approved but has not begun.
    pub fn withdraw_all(&self) -> Result<(), zapbox_store::Error> {
        lock(&self.0.grants).forget_promises();
        lock(&self.0.desk.store).withdraw_probes_of(&self.0.desk.session)
    }

    /// Records the session's end, which denies whatever still waits.
    pub fn close(&self, exit_status: u8) -> Result<(), Unrecorded> {
        let finished = self.journal().map(Journal::finish).transpose();
        let refusals = self.refusals();
        let clean = |refusal: &Refusal| self.redactor().path(&refusal.path);
        let paths: Vec<String> = refusals.iter().map(clean).collect();
        let rows = (refusals.iter().zip(&paths))
            .map(|(refusal, path)| (refusal.what, path.as_ref(), refusal.count));
        let recorded = lock(&self.0.desk.store).record_refusals(&self.0.desk.session, rows);
        let changed = finished.as_ref().ok().copied().flatten();
        let closed = self.0.desk.close(exit_status, changed);
        closed.and(recorded)?;
        Ok(finished.map(drop)?)
    }

    /// Removes the ledger's entries that are older than `keep`.
    pub fn prune_ledger(&self, keep: Duration) -> Result<(), zapbox_store::Error> {
        lock(&self.0.desk.store).prune_ledger(keep)
    }

    /// What the owner has to be told and cannot answer. Each line is returned once.
    pub fn take_notices(&self) -> Vec<String> {
        self.0.desk.take_notices()
    }

    /// Sends the owner a line that needs no answer, if a chat is linked.
    pub fn tell_phone(&self, text: &str) {
        self.0.desk.tell_phone(&lock(&self.0.desk.store), text);
    }

    /// Whether a process descends from the monitor. Where nothing adopts orphans, one does not.
    fn is_inside(&self, process: zapbox_sandbox::Process) -> bool {
        (process.lineage()).any(|above| above.pid == self.0.scratch.monitor)
    }

    fn note_refusal(&self) {
        self.0.refused_any.store(true, Ordering::Relaxed);
    }

    pub fn refused_any(&self) -> bool {
        self.0.refused_any.load(Ordering::Relaxed)
    }

    /// How often each rule with `observe = true` has matched.
    pub fn observations(&self) -> Result<Vec<(String, u32)>, zapbox_store::Error> {
        lock(&self.0.desk.store).observations(&self.0.desk.session)
    }

    /// Gives an action a thread, so that one that waits holds up no other. If it cannot have one,
    /// `work` is dropped, and with it the asker, which is a refusal.
    fn in_thread(&self, work: impl FnOnce(&Gate) + Send + 'static) {
        if let Some(start_thread) = self.in_idle_thread(work) {
            start_thread();
        }
    }

    /// [`Gate::in_thread`] for a caller that is confined. See [`Workers::offer`].
    fn in_idle_thread(&self, work: impl FnOnce(&Gate) + Send + 'static) -> Option<Errand> {
        let gate = (Arc::strong_count(&self.0) <= MOST_AT_ONCE).then(|| self.clone())?;
        self.0.workers.offer(Box::new(move || work(&gate)))
    }
}

/// A thread that panicked has refused its action, and left nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}
