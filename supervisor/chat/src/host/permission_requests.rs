//! The agent's permission requests. Each waits at the gate on its own thread, so that orders and
//! further frames are heard meanwhile.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::thread;

use serde_json::Value;
use zapbox_agents::acp::Choices;
use zapbox_guards::{CommandGuard, Permission};

use super::pipes::AgentPipes;

/// Further requests are refused.
const MOST_AT_ONCE: usize = 32;

/// Set once, by the gate. Its thread holds it weakly, and so learns when nobody waits any more.
type Decision = Arc<OnceLock<Result<(), String>>>;

pub struct PermissionRequests {
    waiting: Vec<(Choices, Decision)>,
    decided: UnixStream,
    wake: Arc<UnixStream>,
}

impl PermissionRequests {
    pub fn new() -> io::Result<PermissionRequests> {
        let (decided, wake) = UnixStream::pair()?;
        decided.set_nonblocking(true)?;
        wake.set_nonblocking(true)?;
        Ok(PermissionRequests {
            waiting: Vec::new(),
            decided,
            wake: wake.into(),
        })
    }

    /// `Err` is why the request was refused without a look at it.
    pub fn put(
        &mut self,
        guard: &Arc<CommandGuard>,
        permission: Permission,
        choices: Choices,
        pipes: &mut AgentPipes,
    ) -> Result<(), &'static str> {
        let decision = Decision::default();
        let (guard, wake, slot) = (guard.clone(), self.wake.clone(), Arc::downgrade(&decision));
        let ask = move || {
            let outcome = guard.permits(&permission, &|| slot.strong_count() > 0);
            if let Some(slot) = slot.upgrade() {
                let _ = slot.set(outcome);
                // A full socket is readable already.
                let _ = (&*wake).write(&[0]);
            }
        };
        let problem = if !choices.can_allow() {
            "the agent offers no way to allow it just once"
        } else if self.waiting.len() >= MOST_AT_ONCE || thread::Builder::new().spawn(ask).is_err() {
            "too many are waiting"
        } else {
            self.waiting.push((choices, decision));
            return Ok(());
        };
        pipes.send(&choices.answer(false));
        Err(problem)
    }

    /// Answers those that the gate has decided, and returns the reason for each refusal.
    pub fn answer(&mut self, pipes: &mut AgentPipes) -> Vec<String> {
        while self.decided.read(&mut [0; 64]).is_ok_and(|count| count > 0) {}
        let mut reasons = Vec::new();
        self.waiting.retain(|(choices, decision)| {
            let Some(outcome) = decision.get() else {
                return true;
            };
            pipes.send(&choices.answer(outcome.is_ok()));
            reasons.extend(outcome.clone().err());
            false
        });
        reasons
    }

    /// Withdraws the requests whose id `is_meant` picks.
    pub fn withdraw(&mut self, pipes: &mut AgentPipes, is_meant: impl Fn(&Value) -> bool) {
        let meant = |(choices, _): &mut (Choices, _)| is_meant(&choices.request);
        for (choices, _) in self.waiting.extract_if(.., meant) {
            pipes.send(&choices.cancelled());
        }
    }
}

/// Readable when there is something to [`PermissionRequests::answer`].
impl AsFd for PermissionRequests {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.decided.as_fd()
    }
}
