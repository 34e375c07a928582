//! Where probes wait for the owner.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use zapbox_base::Clock;
use zapbox_store::{Answer, Error, LedgerEntry, Medium, Outcome, Probe, Status, Store};

use crate::ledger::{Ask, Recorder, Redactor};
use crate::rate_limit::{Flood, RateLimit};
use crate::{Asker, Settings, lock, messages};

/// Nobody tells us when an asker dies, so a waiting probe looks this often.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct ProbeQueue {
    pub session: String,
    /// Taken before `state`, and held while a probe is added or settled.
    pub store: Mutex<Store>,
    pub recorder: Recorder,
    clock: Clock,
    rung: Condvar,
    state: Mutex<State>,
    stopping: AtomicBool,
    /// A wakeup has come, and the store has not been read since.
    has_changes: AtomicBool,
    asks_all: AtomicBool,
    has_phone: bool,
    /// A byte written to the second end makes the first readable.
    changes: (UnixStream, UnixStream),
}

#[derive(Default)]
struct State {
    /// Each probe, with the number of askers that share it.
    waiting: Vec<(Probe, usize)>,
    rate_limit: RateLimit,
    notices: Vec<String>,
    /// Whether the owner has been told that the ledger is failing.
    is_warned: bool,
}

/// Why a question got no outcome. Each is a denial.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unasked {
    #[error(transparent)]
    Flood(Flood),
    #[error("the session is ending")]
    Ending,
    #[error("the owner could not be asked: {0}")]
    Store(#[from] Error),
}

impl ProbeQueue {
    pub fn new(
        session: String,
        store: Store,
        redactor: Redactor,
        settings: &Settings,
    ) -> io::Result<ProbeQueue> {
        let changes = UnixStream::pair()?;
        changes.0.set_nonblocking(true)?;
        changes.1.set_nonblocking(true)?;
        Ok(ProbeQueue {
            recorder: Recorder::new(session.clone(), redactor, settings.clock.clone())?,
            clock: settings.clock.clone(),
            session,
            store: store.into(),
            rung: Condvar::new(),
            state: Mutex::default(),
            stopping: false.into(),
            has_changes: false.into(),
            asks_all: settings.asks_all.into(),
            has_phone: settings.grace.is_some(),
            changes,
        })
    }

    /// Puts a probe to the owner and waits until it is settled, or until `is_moot` says that an
    /// allowance or a new posture has answered it.
    pub fn ask(
        &self,
        probe: &Probe,
        ask: &Ask,
        asker: &dyn Asker,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Unasked> {
        if self.is_stopping() {
            return Err(Unasked::Ending);
        }
        let outcome = self.enqueue(probe, ask).and_then(|probe| {
            asker.tell(&messages::waiting(&probe));
            self.announce();
            let outcome = self.wait(&probe, asker, is_moot);
            let outcome = self.leave(probe, outcome);
            self.announce();
            Ok(outcome?)
        });
        // A session that is being stopped hears no answer, or its script would go on to the next line.
        while self.is_stopping() && asker.is_waiting() {
            std::thread::sleep(LOOK_EVERY);
        }
        outcome
    }

    /// Returns the probe to wait on: an identical one that waits already, or else this one.
    fn enqueue(&self, probe: &Probe, ask: &Ask) -> Result<Probe, Unasked> {
        let store = lock(&self.store);
        self.recorder.flush(&store)?;
        let mut state = lock(&self.state);
        for (waiting, askers) in &mut state.waiting {
            // One that has been answered is over, even if its askers have not woken yet.
            if waiting.asks_the_same_as(probe) && store.outcome(&waiting.id)?.is_none() {
                let event = self.recorder.ask_event(waiting, ask);
                store.record(&[LedgerEntry::now(&self.session, event)])?;
                *askers += 1;
                return Ok(waiting.clone());
            }
        }
        let waiting = state.waiting.len();
        if let Some(flood) = state.rate_limit.check(probe, waiting, self.clock.now()) {
            if let Some(notice) = state.rate_limit.notice(flood, probe) {
                self.tell_phone(&store, &notice);
                state.notices.push(notice);
                self.announce();
            }
            return Err(Unasked::Flood(flood));
        }
        store.add_probe(probe, self.recorder.ask_event(probe, ask))?;
        state.waiting.push((probe.clone(), 1));
        Ok(probe.clone())
    }

    /// Adds a probe that [`ProbeQueue::waiting`] does not list, and that no rate limit holds back.
    pub fn add_to_store_only(&self, probe: &Probe, ask: &Ask) -> Result<(), Unasked> {
        if self.is_stopping() {
            return Err(Unasked::Ending);
        }
        let store = lock(&self.store);
        self.recorder.flush(&store)?;
        let added = store.add_probe(probe, self.recorder.ask_event(probe, ask));
        // Its row may be there without its text.
        Ok(added.inspect_err(|_| drop(store.abandon(&probe.id, Outcome::Withdrawn)))?)
    }

    pub fn wait(
        &self,
        probe: &Probe,
        asker: &dyn Asker,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Outcome, Error> {
        let mut store = lock(&self.store);
        loop {
            if let Some(outcome) = store.outcome(&probe.id)? {
                return Ok(outcome);
            }
            if self.is_stopping() || !asker.is_waiting() {
                return Ok(Outcome::Withdrawn);
            }
            // By the wall clock, so that the hours a laptop sleeps count.
            let Ok(left) = probe.deadline.duration_since(self.clock.now()) else {
                return store.abandon(&probe.id, Outcome::Expired);
            };
            if is_moot() {
                return store.abandon(&probe.id, Outcome::Covered);
            }
            store = self
                .rung
                .wait_timeout(store, left.min(LOOK_EVERY))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    /// The last asker to leave takes the probe with it.
    fn leave(&self, probe: Probe, outcome: Result<Outcome, Error>) -> Result<Outcome, Error> {
        let store = lock(&self.store);
        let mut state = lock(&self.state);
        let Some(index) = state
            .waiting
            .iter()
            .position(|(waiting, _)| waiting.id == probe.id)
        else {
            return outcome;
        };
        state.waiting[index].1 -= 1;
        if state.waiting[index].1 == 0 {
            state.waiting.remove(index);
            if matches!(
                store.abandon(&probe.id, Outcome::Withdrawn)?,
                Outcome::Answered(Answer::Deny { .. }) | Outcome::Expired
            ) {
                state.rate_limit.note_denial(probe, self.clock.now());
            }
        }
        outcome
    }

    /// Writes the ledger's batches and reads what the wakeup was for, as long as the supervisor
    /// lives, so that no allowed action waits for the store.
    pub fn work_on_store(&self) -> ! {
        loop {
            self.read_changes();
            if self.recorder.await_batch() {
                self.write_batch();
            }
        }
    }

    /// Writes the entries that wait, and tells the owner when that stops or starts working.
    fn write_batch(&self) {
        let written = zapbox_store::without_waiting(|| self.recorder.flush(&lock(&self.store)));
        let is_failing = self.recorder.is_failing();
        let was_warned = std::mem::replace(&mut lock(&self.state).is_warned, is_failing);
        match written {
            Err(cause) if is_failing && !was_warned => {
                tracing::error!("the ledger cannot be written: {cause}");
                self.notify(messages::unwritable(&cause));
            }
            Ok(()) if was_warned => self.notify("the ledger can be written again".to_owned()),
            _ => {}
        }
    }

    /// Has the session end. It waits for nothing.
    pub fn stop(&self) {
        zapbox_store::limit_lock_waits();
        self.stopping.store(true, Ordering::SeqCst);
        self.announce();
        self.note_wakeup();
    }

    /// Has [`ProbeQueue::read_changes`] called. It waits for nothing.
    pub fn note_wakeup(&self) {
        self.has_changes.store(true, Ordering::SeqCst);
        self.recorder.ring();
    }

    /// Reads what the wakeup was for: an answer, the posture, a notice, or a request to stop.
    fn read_changes(&self) {
        if !self.has_changes.swap(false, Ordering::SeqCst) {
            return;
        }
        // If the store cannot say, the session goes on, and its probes are denied for the same cause.
        let session = lock(&self.store).session(&self.session);
        if let Ok(Some(session)) = session {
            self.asks_all.store(session.asks_all, Ordering::Relaxed);
            match (session.status, self.is_stopping()) {
                (Status::Running, true) => _ = lock(&self.store).record_stop(&self.session),
                // An older `zapbox stop` only writes the row.
                (Status::Stopping, false) => self.stop(),
                _ => {}
            }
        }
        if self.has_phone {
            let notices = lock(&self.store)
                .take_terminal_notices(&self.session)
                .unwrap_or_default();
            for notice in notices {
                lock(&self.state).notices.push(notice);
                self.announce();
            }
        }
        self.wake();
    }

    /// A notice that cannot be stored is lost; nothing waits on it.
    pub fn tell_phone(&self, store: &Store, text: &str) {
        if self.has_phone {
            let _ = store.tell_phone(&self.session, text);
        }
    }

    /// Has every waiting probe look again.
    pub fn wake(&self) {
        self.rung.notify_all();
    }

    pub fn answer(&self, probe: &str, answer: Answer) -> Result<(), Error> {
        let answer = match answer {
            Answer::Deny { reason } => Answer::Deny {
                reason: reason.map(|reason| self.recorder.redactor.text(&reason)),
            },
            answer => answer,
        };
        lock(&self.store).answer(probe, answer, Medium::Terminal)
    }

    pub fn close(&self, exit_status: u8, files_changed: Option<u64>) -> Result<(), Error> {
        self.stopping.store(true, Ordering::Relaxed);
        let store = lock(&self.store);
        let written = self.recorder.flush(&store);
        let ended =
            written.and_then(|()| store.end_session(&self.session, exit_status, files_changed));
        ended.inspect_err(|_| {
            let unwritten = self.recorder.take_unwritten();
            let _ = store.end_session_later(&self.session, exit_status, files_changed, unwritten);
        })
    }

    pub fn waiting(&self) -> Vec<Probe> {
        while (&self.changes.0)
            .read(&mut [0; 64])
            .is_ok_and(|count| count > 0)
        {}
        let mut waiting: Vec<Probe> = lock(&self.state)
            .waiting
            .iter()
            .map(|(probe, _)| probe.clone())
            .collect();
        waiting.retain(|probe| !matches!(lock(&self.store).outcome(&probe.id), Ok(Some(_))));
        waiting
    }

    /// Tells the owner something that needs no answer.
    pub fn notify(&self, notice: String) {
        lock(&self.state).notices.push(notice.clone());
        self.announce();
        self.tell_phone(&lock(&self.store), &notice);
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).notices)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Whether the posture is `--probe yes`.
    pub fn asks_all(&self) -> bool {
        self.asks_all.load(Ordering::Relaxed)
    }

    pub fn changes(&self) -> BorrowedFd<'_> {
        self.changes.0.as_fd()
    }

    /// A full socket is readable already.
    fn announce(&self) {
        let _ = (&self.changes.1).write(&[0]);
    }
}
