//! Makes many connections to one host one question, and lets its answer cover the retries.

use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use zapbox_base::HostRule;

use super::words;
use crate::lock;

/// How long "once" covers the program that was asked about.
const ONCE: Duration = Duration::from_secs(60);
/// How long a refusal is repeated with no new question.
const REFUSAL: Duration = Duration::from_secs(30);
/// Connections that wait behind a question. More would take the room of those that are allowed.
const MOST_BEHIND: usize = 256;
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// `None` when it cannot be told.
type Program = Option<PathBuf>;

#[derive(Default)]
pub(super) struct Questions {
    state: Mutex<State>,
    settled: Condvar,
}

#[derive(Default)]
struct State {
    open: Vec<HostRule>,
    behind: usize,
    recent: Vec<Recent>,
}

struct Recent {
    destination: HostRule,
    /// An approval is one program's. A refusal is everyone's.
    outcome: Result<Program, String>,
    until: SystemTime,
}

pub(super) enum Turn<'a> {
    Settled(Result<(), String>),
    Ask(Asking<'a>),
}

/// The right to ask about a destination. Other connections to it wait until this is dropped.
pub(super) struct Asking<'a> {
    questions: &'a Questions,
    destination: &'a HostRule,
}

impl Questions {
    pub fn wait_for_turn<'a>(
        &'a self,
        destination: &'a HostRule,
        program: &Program,
        waits: &dyn Fn() -> bool,
    ) -> Turn<'a> {
        let mut state = lock(&self.state);
        loop {
            if let Some(outcome) = state.recall(destination, program) {
                return Turn::Settled(outcome);
            }
            if !state.open.contains(destination) {
                state.open.push(destination.clone());
                return Turn::Ask(Asking {
                    questions: self,
                    destination,
                });
            }
            if state.behind >= MOST_BEHIND || !waits() {
                return Turn::Settled(Err(words::still_asking(destination)));
            }
            state.behind += 1;
            let woken = self.settled.wait_timeout(state, LOOK_EVERY);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.behind -= 1;
        }
    }
}

impl State {
    fn recall(&mut self, destination: &HostRule, program: &Program) -> Option<Result<(), String>> {
        let now = SystemTime::now();
        self.recent.retain(|recent| now < recent.until);
        let mut about = (self.recent.iter()).filter(|recent| recent.destination == *destination);
        about.find_map(|recent| match &recent.outcome {
            Ok(approved) => (approved == program).then_some(Ok(())),
            Err(refusal) => Some(Err(refusal.clone())),
        })
    }
}

impl Asking<'_> {
    pub fn approve_once(self, program: Program) {
        self.remember(Ok(program), ONCE);
    }

    pub fn refuse(self, refusal: String) -> String {
        self.remember(Err(refusal.clone()), REFUSAL);
        refusal
    }

    fn remember(&self, outcome: Result<Program, String>, time: Duration) {
        /// A scan of many hosts forgets the oldest answers, which are then asked for again.
        const MOST: usize = 1024;
        let recent = &mut lock(&self.questions.state).recent;
        if recent.len() == MOST {
            recent.remove(0);
        }
        recent.push(Recent {
            destination: self.destination.clone(),
            outcome,
            until: SystemTime::now() + time,
        });
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let open = &mut lock(&self.questions.state).open;
        open.retain(|open| open != self.destination);
        self.questions.settled.notify_all();
    }
}
