//! Where probes wait for the owner.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use zapbox_store::{Answer, Error, LedgerEntry, Outcome, Probe, Store};

use crate::ledger::Ask;
use crate::rate_limit::{Flood, RateLimit};
use crate::{Asker, GateHandle, Shared, lock, messages};

/// Nobody tells us when an asker dies, so a waiting probe looks this often.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct ProbeQueue {
    /// Each probe, with the number of askers that share it.
    waiting: Vec<(Probe, usize)>,
    rate_limit: RateLimit,
    /// The probes of each session that this one has started, by its id.
    called: BTreeMap<String, Vec<Probe>>,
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

impl GateHandle {
    /// While `work` runs, this session's terminal also shows the probes of `session`, which has none.
    pub fn with_probes_of<T>(&self, session: &str, work: impl FnOnce() -> T) -> T {
        let (gate, (done, is_done)) = (&self.0, mpsc::channel::<()>());
        let follow = move || {
            while is_done.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                let mut probes = lock(&gate.store).waiting_probes().unwrap_or_default();
                probes.retain(|probe| probe.session == session);
                let old = (lock(&gate.probes).called).insert(session.into(), probes.clone());
                if old.unwrap_or_default() != probes {
                    gate.announce();
                }
            }
            lock(&gate.probes).called.remove(session);
            gate.announce();
        };
        thread::scope(|scope| {
            // Without the thread, `zapbox approve` and the phone still answer them.
            let _ = thread::Builder::new().spawn_scoped(scope, follow);
            let _done = done;
            work()
        })
    }
}

impl Shared {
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
            let left = self.leave(probe);
            self.announce();
            Ok(left.and(outcome)?)
        });
        // A session that is being stopped hears no answer, or its script would go on to the next line.
        while self.is_stopping() && asker.is_waiting() {
            thread::sleep(LOOK_EVERY);
        }
        outcome
    }

    /// Returns the probe to wait on: an identical one that waits already, or else this one.
    fn enqueue(&self, probe: &Probe, ask: &Ask) -> Result<Probe, Unasked> {
        let store = lock(&self.store);
        self.recorder.flush(&store)?;
        let mut queue = lock(&self.probes);
        for (waiting, askers) in &mut queue.waiting {
            // One that has been answered is over, even if its askers have not woken yet.
            if waiting.asks_the_same_as(probe) && store.outcome(&waiting.id)?.is_none() {
                let event = self.recorder.ask_event(waiting, ask);
                store.record(&[LedgerEntry::now(&self.session, event)])?;
                *askers += 1;
                return Ok(waiting.clone());
            }
        }
        let waiting = queue.waiting.len();
        if let Some(flood) = queue
            .rate_limit
            .check(probe, waiting, self.settings.clock.now())
        {
            if let Some(notice) = queue.rate_limit.notice(flood, probe) {
                self.tell_phone(&store, &notice);
                self.tell_terminal(notice);
            }
            return Err(Unasked::Flood(flood));
        }
        store.add_probe(probe, self.recorder.ask_event(probe, ask))?;
        queue.waiting.push((probe.clone(), 1));
        Ok(probe.clone())
    }

    /// Adds a probe that [`Shared::waiting`] does not list, and that no rate limit holds back.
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
            let Ok(left) = probe.deadline.duration_since(self.settings.clock.now()) else {
                return store.abandon(&probe.id, Outcome::Expired);
            };
            if is_moot() {
                return store.abandon(&probe.id, Outcome::Covered);
            }
            let woken = self.look_again.wait_timeout(store, left.min(LOOK_EVERY));
            store = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The last asker to leave takes the probe with it.
    fn leave(&self, probe: Probe) -> Result<(), Error> {
        let store = lock(&self.store);
        let ProbeQueue {
            waiting,
            rate_limit,
            ..
        } = &mut *lock(&self.probes);
        for (_, askers) in waiting.iter_mut().filter(|(it, _)| it.id == probe.id) {
            *askers -= 1;
        }
        let is_deserted = |(_, askers): &mut (Probe, usize)| *askers == 0;
        if waiting.extract_if(.., is_deserted).count() > 0
            && let Outcome::Answered(Answer::Deny { .. }) | Outcome::Expired =
                store.abandon(&probe.id, Outcome::Withdrawn)?
        {
            rate_limit.note_denial(probe, self.settings.clock.now());
        }
        Ok(())
    }

    pub fn waiting(&self) -> Vec<Probe> {
        let queue = lock(&self.probes);
        let own = queue.waiting.iter().map(|(probe, _)| probe);
        let mut listed = Vec::from_iter(own.chain(queue.called.values().flatten()).cloned());
        drop(queue);
        listed.retain(|probe| !matches!(lock(&self.store).outcome(&probe.id), Ok(Some(_))));
        listed
    }

    /// Tells the owner something that needs no answer.
    pub fn notify(&self, notice: String) {
        self.tell_terminal(notice.clone());
        self.tell_phone(&lock(&self.store), &notice);
    }

    pub fn tell_terminal(&self, notice: String) {
        lock(&self.notices).push(notice);
        self.announce();
    }

    /// A notice that cannot be stored is lost; nothing waits on it.
    pub fn tell_phone(&self, store: &Store, text: &str) {
        if self.settings.grace.is_some() {
            let _ = store.tell_phone(&self.session, text);
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }

    /// Makes [`crate::Gate::changes`] readable. A full socket is so already.
    pub fn announce(&self) {
        let _ = (&self.changes.1).write(&[0]);
    }
}
