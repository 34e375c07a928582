//! Makes many connections to one host one question.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use zapbox_base::HostRule;
use zapbox_gate::lock;

use super::messages;

/// Connections that wait behind a question. More would take the room of those that are allowed.
const MOST_BEHIND: usize = 256;
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct ProbeTurns {
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    open: Vec<HostRule>,
    behind: usize,
}

pub(super) enum Turn<'a> {
    Settled(Result<(), String>),
    Ask(Asking<'a>),
}

/// The right to ask about a destination. Other connections to it wait until this is dropped.
pub(super) struct Asking<'a>(&'a ProbeTurns, &'a HostRule);

impl ProbeTurns {
    pub fn wait_for_turn<'a>(
        &'a self,
        destination: &'a HostRule,
        earlier_answer: impl Fn() -> Option<Result<(), String>>,
        waits: &dyn Fn() -> bool,
    ) -> Turn<'a> {
        let mut state = lock(&self.state);
        loop {
            if let Some(answer) = earlier_answer() {
                return Turn::Settled(answer);
            }
            if !state.open.contains(destination) {
                state.open.push(destination.clone());
                return Turn::Ask(Asking(self, destination));
            }
            if state.behind >= MOST_BEHIND || !waits() {
                return Turn::Settled(Err(messages::still_asking(destination)));
            }
            state.behind += 1;
            let woken = self.settled.wait_timeout(state, LOOK_EVERY);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.behind -= 1;
        }
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let Asking(turns, destination) = self;
        lock(&turns.state).open.retain(|open| open != *destination);
        turns.settled.notify_all();
    }
}
