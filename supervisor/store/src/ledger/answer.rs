//! The entry for the end of a probe.

use nix::unistd::{Uid, User};

use super::{Event, Verdict};
use crate::{Answer, Error, Medium, Outcome, Span, Store};

/// A probe whose row has just been given its outcome.
pub(crate) struct Settled {
    pub probe: String,
    pub session: String,
    pub rule: String,
    pub waited_ms: u64,
}

impl Store {
    pub(crate) fn record_answer(
        &self,
        settled: Settled,
        outcome: &Outcome,
        medium: Option<Medium>,
    ) -> Result<(), Error> {
        let (verdict, name) = match outcome {
            Outcome::Answered(Answer::Approve | Answer::Allow(_)) => (Verdict::Allow, "approved"),
            Outcome::Covered => (Verdict::Allow, "covered"),
            Outcome::Answered(Answer::Deny { .. }) => (Verdict::Deny, "denied"),
            Outcome::Expired => (Verdict::Deny, "expired"),
            Outcome::Withdrawn => (Verdict::Deny, "withdrawn"),
        };
        let span = match outcome {
            Outcome::Answered(Answer::Allow(span)) => Some(match span {
                Span::For(time) => format!("{}s", time.as_secs()),
                Span::Session => "session".to_owned(),
                Span::Always => "always".to_owned(),
            }),
            _ => None,
        };
        let by = match medium {
            Some(Medium::Terminal | Medium::Command) => Some(local_account()),
            Some(Medium::Chat { owner, .. }) => Some(owner.to_owned()),
            None => None,
        };
        let answer = Event::Answer {
            probe: settled.probe,
            rule: settled.rule,
            verdict,
            outcome: name.to_owned(),
            by,
            medium: medium.map(|medium| medium.name().to_owned()),
            waited_ms: settled.waited_ms,
            span,
        };
        self.record(&[self.entry_now(&settled.session, answer)])
    }
}

/// By the process's user id, since `$USER` says whatever it is told to.
fn local_account() -> String {
    let uid = Uid::current();
    match User::from_uid(uid) {
        Ok(Some(user)) => format!("{} (uid {uid})", user.name),
        _ => format!("uid {uid}"),
    }
}
