//! Turns an action into a yes or a no: policy, then grants, then a probe.

#![forbid(unsafe_code)]

mod desk;
mod exec;
mod grants;
mod socket;
mod words;
pub mod world;

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use zapbox_policy::{Command, Policy, Ruling, Shown, Verdict};
use zapbox_sandbox::Process;
use zapbox_store::{Answer, Bell, Outcome, Probe, Store};

use desk::Desk;
use grants::Grants;
use world::{Disk, Scratch};

/// Actions being judged or waiting at once. Further ones are refused.
const MOST_AT_ONCE: usize = 512;

pub struct Setup {
    pub session: String,
    pub policy: Policy,
    pub scratch: Scratch,
    pub store: Store,
    pub bell: Bell,
    pub socket: UnixListener,
    /// How long a probe waits. `None` when nobody could answer one.
    pub probe_timeout: Option<Duration>,
}

/// One session's gate. Clones share it.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

struct Shared {
    policy: Policy,
    scratch: Scratch,
    grants: Mutex<Grants>,
    desk: Desk,
    probe_timeout: Option<Duration>,
}

/// Whoever is held up until the gate has decided.
trait Asker {
    fn is_waiting(&self) -> bool;
    /// Shows a line where the command's own errors would go.
    fn tell(&self, line: &str);
}

impl Gate {
    pub fn open(setup: Setup) -> io::Result<Gate> {
        let Setup {
            session,
            policy,
            scratch,
            store,
            bell,
            socket,
            probe_timeout,
        } = setup;
        let desk = Desk::new(session, store)?;
        let gate = Gate(Arc::new(Shared {
            policy,
            scratch,
            grants: Mutex::default(),
            desk,
            probe_timeout,
        }));
        let served = gate.clone();
        thread::Builder::new().spawn(move || socket::serve(&served, &socket, &bell))?;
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

    pub fn stop_requested(&self) -> bool {
        self.0.desk.is_stopping()
    }

    /// Records the session's end, which denies whatever still waits.
    pub fn close(&self, exit_status: u8) -> Result<(), zapbox_store::Error> {
        self.0.desk.close(exit_status)
    }

    /// The whole decision. A refusal has been explained to the asker by the time this returns.
    fn admits(
        &self,
        command: &Command,
        shown: &[OsString],
        caller: Process,
        asker: &dyn Asker,
    ) -> bool {
        let Shared {
            policy,
            scratch,
            grants,
            ..
        } = &*self.0;
        let judgement = policy.judge(
            command,
            &Disk {
                scratch,
                caller: caller.pid,
                command,
            },
        );
        let Some(ruling) = judgement
            .strictest()
            .cloned()
            .filter(|ruling| ruling.verdict != Verdict::Allow)
        else {
            return true;
        };
        let action = command.identity();
        if lock(grants).just_refused(caller, &action) {
            return false;
        }
        let decision = match ruling.verdict {
            Verdict::Ask if lock(grants).covers(caller, &action) => return true,
            Verdict::Ask => self.probe(
                &ruling,
                Shown::command(shown),
                Shown::text(command.cwd.as_os_str()),
                asker,
            ),
            _ => Err(words::never(&ruling)),
        };
        match &decision {
            Ok(()) => lock(grants).approve(caller, action),
            Err(refusal) => {
                lock(grants).refuse(caller, action);
                asker.tell(refusal);
            }
        }
        decision.is_ok()
    }

    /// Asks the owner. Anything but a recorded approval comes back as the words of a refusal.
    fn probe(
        &self,
        ruling: &Ruling,
        action: Shown,
        cwd: Shown,
        asker: &dyn Asker,
    ) -> Result<(), String> {
        let timeout = self
            .0
            .probe_timeout
            .ok_or_else(|| words::nobody_to_ask(ruling))?;
        let probe = Probe {
            id: zapbox_store::new_id(),
            session: self.0.desk.session.clone(),
            rule: ruling.rule.clone(),
            reason: ruling.reason.clone(),
            action: action.to_string(),
            cwd: cwd.to_string(),
            deadline: SystemTime::now() + timeout,
        };
        match self.0.desk.ask(&probe, asker) {
            Ok(Outcome::Answered(Answer::Approve)) => Ok(()),
            Ok(outcome) => Err(words::not_approved(ruling, &outcome)),
            Err(cause) => Err(words::cannot_ask(ruling, &cause)),
        }
    }

    /// Gives an action a thread, so that one that waits holds up no other. If it cannot have one,
    /// `work` is dropped, and with it the asker, which is a refusal.
    fn in_thread(&self, work: impl FnOnce(&Gate) + Send + 'static) {
        if Arc::strong_count(&self.0) <= MOST_AT_ONCE {
            let gate = self.clone();
            let _ = thread::Builder::new().spawn(move || work(&gate));
        }
    }
}

/// A thread that panicked has refused its action, and left nothing half done under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}
