//! The decision that every kind of action ends in: the never tier, then allowances, then a probe.

use std::path::Path;

use std::time::SystemTime;

use zapbox_base::Shown;
use zapbox_policy::{Ruling, Scope, Verdict};
use zapbox_store::{Answer, Outcome, Probe, Span, ledger};

use crate::desk::Unasked;
use crate::record::{Ask, Deed, Note};
use crate::{Asker, Gate, allowances, lock, record, words, world};

pub(crate) const POSTURE: &str = "posture:probe";

/// An action and the rules that speak about it.
pub(crate) struct Question<'a> {
    pub rulings: Vec<Ruling>,
    pub action: Shown,
    pub deed: Deed,
    /// Whether the ledger keeps it even if no rule speaks about it.
    pub is_recorded: bool,
    pub cwd: &'a Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    /// No rule objects, or allowances cover those that do.
    Allowed,
    /// The owner said yes to this very action.
    Approved,
    Refused,
}

impl Gate {
    /// A refusal has been explained to the asker by the time this returns.
    pub(crate) fn decide(&self, question: &Question, asker: &dyn Asker) -> Decision {
        self.try_to_allow(question, asker)
            .unwrap_or_else(|refusal| {
                self.note_refusal();
                asker.tell(&refusal);
                Decision::Refused
            })
    }

    /// As [`Gate::decide`], but the caller explains a refusal.
    pub(crate) fn try_to_allow(
        &self,
        question: &Question,
        asker: &dyn Asker,
    ) -> Result<Decision, String> {
        let enforced = || question.rulings.iter().filter(|ruling| !ruling.observe);
        let deny = |ruling: &Ruling, reason: &str| {
            self.record_denial(question.deed.clone(), question.cwd, &ruling.rule, reason);
        };
        if let Some(never) = enforced().find(|ruling| ruling.verdict == Verdict::Deny) {
            deny(never, "no approval can allow it");

            return Err(words::never(never));
        }
        let open =
            || -> Vec<&Ruling> { enforced().filter(|ruling| self.must_ask(ruling)).collect() };
        let asks = open();
        let [first, others @ ..] = &asks[..] else {
            return self.let_through(question).map(|()| Decision::Allowed);
        };
        let Some(timeout) = self.0.probe_timeout else {
            deny(first, ledger::UNANSWERABLE);
            return Err(words::nobody_to_ask(first));
        };
        // A client gives up on its connection sooner than any grace ends.
        let grace = self.0.grace.filter(|_| first.scope.destination.is_none());
        let reason = words::reasons(first, others);
        let stake = (first.subject.as_ref()).and_then(|subject| world::stake(subject, &reason));
        let probe = Probe {
            id: zapbox_store::new_id(),
            session: self.0.desk.session.clone(),
            rule: first.rule.clone(),
            reason,
            action: question.action.to_string(),
            cwd: Shown::text(question.cwd.as_os_str()).to_string(),
            allowance: allowances::describe(first),
            stake,
            send_at: SystemTime::now() + grace.unwrap_or_default(),
            deadline: SystemTime::now() + timeout,
        };
        let id = probe.id.clone();
        let label = format!("{} (probe {})", probe.rule, probe.id);
        let ask = Ask {
            deed: &question.deed,
            cwd: question.cwd,
            allowance: record::quieted_by(first),
        };
        let outcome = self.0.desk.ask(probe, &ask, asker, &|| open().is_empty());
        tracing::info!("{label}: {}", words::ending(&outcome));
        if let Err(cause) = &outcome {
            deny(first, &cause.to_string());
        }
        if let (Ok(Outcome::Answered(Answer::Approve | Answer::Allow(_))), Some(files)) =
            (&outcome, &self.0.files)
            && let (_, Err(cause)) = files.journal().checkpoint(&format!("before {label}"))
        {
            asker.tell(&format!(
                "zapbox: the checkpoint before this action is not whole: {cause}"
            ));
        }
        match outcome {
            Ok(Outcome::Answered(Answer::Approve)) => Ok(Decision::Approved),
            Ok(Outcome::Answered(Answer::Allow(span))) => {
                lock(&self.0.allowances).add(first, span, &id);
                self.0.desk.wake();
                if let (Span::Always, Some(destination)) = (span, &first.scope.destination) {
                    self.save_host(destination);
                } else if span == Span::Always && first.scope.is_build_folder {
                    self.save_disposable(&first.scope.place);
                }
                Ok(Decision::Approved)
            }
            Ok(Outcome::Covered) => Ok(Decision::Allowed),
            Ok(outcome) => Err(words::not_approved(first, &outcome)),
            Err(Unasked::Ending) => Err(words::not_approved(first, &Outcome::Withdrawn)),
            Err(cause) => Err(words::unasked(first, &cause)),
        }
    }

    /// Records an action that needs no probe, with the allowance or the watching rule that it met.
    pub(crate) fn let_through(&self, question: &Question) -> Result<(), String> {
        let allowed = |ruling: &Ruling| lock(&self.0.allowances).covering(ruling);
        let rulings = || question.rulings.iter();
        let watching = || rulings().find(|ruling| ruling.observe);
        let cause = rulings()
            .filter(|ruling| ruling.verdict == Verdict::Ask && !ruling.observe)
            .find_map(|ruling| Some((ruling, allowed(ruling)?)))
            .or_else(|| Some((watching()?, ledger::ONLY_OBSERVED.to_owned())));
        let note = || Note::new(question.deed.clone(), question.cwd, ledger::Verdict::Allow);
        match cause {
            Some((ruling, reason)) => self.record_allowed(note().because(&ruling.rule, &reason)),
            None if question.is_recorded => self.record_allowed(note()),
            None => Ok(()),
        }
    }

    pub(crate) fn must_ask(&self, ruling: &Ruling) -> bool {
        let in_force = ruling.rule != POSTURE || self.0.desk.asks_all();
        ruling.verdict == Verdict::Ask && in_force && !lock(&self.0.allowances).cover(ruling)
    }

    /// Records the rules that only watch. They never block, not even when the record fails.
    pub(crate) fn observe(&self, question: &Question) {
        for ruling in question.rulings.iter().filter(|ruling| ruling.observe) {
            let _ = lock(&self.0.desk.store).observe(&self.0.desk.session, &ruling.rule);
        }
    }

    /// A question that comes from the session's settings, not from a rule about the action.
    pub(crate) fn ask_because(&self, rule: &str, reason: &str) -> Ruling {
        let scope = Scope {
            place: self.0.scratch.project.clone(),
            ..Scope::default()
        };
        Ruling {
            verdict: Verdict::Ask,
            rule: rule.to_owned(),
            reason: reason.to_owned(),
            observe: false,
            subject: None,
            scope,
        }
    }

    pub(crate) fn posture(&self) -> Ruling {
        self.ask_because(
            POSTURE,
            "This session asks about every command and tool call (--probe yes).",
        )
    }
}
