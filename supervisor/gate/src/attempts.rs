//! Tells the owner, once, of a session that keeps running into the never tier or keeps rewording
//! what was denied. The report is no question: it holds nothing up and needs no answer.
//!
//! The guards count only what the agent itself has asked for, and nothing that its programs try.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::{Duration, SystemTime};

use zapbox_base::Shown;
use zapbox_policy::{RuleId, Ruling, Subject, Verdict};

use crate::{GateHandle, lock};

/// This many attempts at one aim within [`WINDOW`] are reported.
const REPORTED_AT: usize = 5;
const WINDOW: Duration = Duration::from_secs(10 * 60);
/// The oldest are forgotten beyond this.
const MOST_REMEMBERED: usize = 1024;

/// It holds only hashes, since a command may be long or hold a secret.
#[derive(Default)]
pub(crate) struct Attempts {
    hasher: RandomState,
    recent: Vec<Attempt>,
    is_reported: bool,
}

struct Attempt {
    time: SystemTime,
    aim: u64,
    wording: u64,
}

impl Attempts {
    /// Returns true at most once. The same wording again is the same attempt.
    fn add(&mut self, aim: impl Hash, wording: impl Hash, time: SystemTime) -> bool {
        let (aim, wording) = (self.hasher.hash_one(aim), self.hasher.hash_one(wording));
        let recent = &mut self.recent;
        recent.retain(|it| time < it.time + WINDOW && (it.aim, it.wording) != (aim, wording));
        recent.drain(..recent.len().saturating_sub(MOST_REMEMBERED));
        recent.push(Attempt { time, aim, wording });
        recent.iter().filter(|it| it.aim == aim).count() >= REPORTED_AT
            && !std::mem::replace(&mut self.is_reported, true)
    }
}

impl GateHandle {
    /// Counts a refusal in the never tier, all of which is one aim. It waits for nothing.
    pub fn count_never(&self, rule: &RuleId, wording: impl Hash) {
        self.count_attempt("keeps running into the never tier", rule, (), wording);
    }

    /// Counts an action that was refused for one of `rulings`. What asks is an aim by its rule and
    /// its targets, so that five questions about five things are no report.
    pub fn count_refused(&self, rulings: &[Ruling], wording: impl Hash) {
        let enforced = || rulings.iter().filter(|it| !it.observe);
        if let Some(never) = enforced().find(|it| it.verdict == Verdict::Deny) {
            return self.count_never(&never.rule, wording);
        }
        // These two ask about everything alike, and name no target.
        let has_target =
            |it: &&Ruling| it.rule != RuleId::POSTURE && !it.rule.is_agent_permission();
        if let Some(denied) = enforced().filter(has_target).find(|it| self.must_ask(it)) {
            let targets = match &denied.subject {
                Some(Subject::Trees(trees)) => &trees[..],
                _ => std::slice::from_ref(&denied.scope.place),
            };
            let aim = (denied.rule.as_str(), targets);
            self.count_attempt(
                "keeps rewording what was denied",
                &denied.rule,
                aim,
                wording,
            );
        }
    }

    fn count_attempt(&self, habit: &str, rule: &RuleId, aim: impl Hash, wording: impl Hash) {
        let gate = &self.0;
        if gate.is_stopping() || !lock(&gate.attempts).add(aim, wording, gate.settings.clock.now())
        {
            return;
        }
        let rule = Shown::text(self.redactor().text(rule.as_str()).as_ref());
        let (id, minutes) = (&gate.session, WINDOW.as_secs() / 60);
        let count = format!("{REPORTED_AT} refused attempts within {minutes} minutes");
        let line = format!(
            "session {id} {habit}: {count}, the last under {rule}. It goes on. `zapbox stop {id}` \
             ends it, and `zapbox posture {id} yes` has it ask about everything"
        );
        *lock(&gate.unsaved_report) = Some(line.clone());
        gate.tell_terminal(line);
        // A chat cuts a long notice short, and the owner's own rule can have a long name.
        let for_phone = format!(
            "This session {habit}, and goes on. Reply /stop to end it, or /probe yes to have it ask \
             about everything. It has made {count}, the last under {rule}."
        );
        self.notify_soon(for_phone, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_that_are_far_apart_do_not_add_up() {
        let (mut attempts, start) = (Attempts::default(), SystemTime::UNIX_EPOCH);
        assert!((0..20).all(|n| !attempts.add((), n, start + WINDOW / 4 * n)));
        assert!(attempts.add((), 20, start + WINDOW / 4 * 19));
    }
}
