//! The entry for the end of a probe.

use nix::unistd::{Uid, User};

use super::{Event, Verdict};
use crate::{Answer, Medium, Outcome, Span};

pub fn answer_event(
    probe: &str,
    rule: String,
    waited_ms: i64,
    outcome: &Outcome,
    medium: Option<Medium>,
) -> Event {
    let (verdict, name) = match outcome {
        Outcome::Answered(Answer::Approve | Answer::Allow(_)) => (Verdict::Allow, "approved"),
        Outcome::Covered => (Verdict::Allow, "covered"),
        Outcome::Answered(Answer::Deny { .. }) => (Verdict::Deny, "denied"),
        Outcome::Expired => (Verdict::Deny, "expired"),
        Outcome::Withdrawn => (Verdict::Deny, "withdrawn"),
    };
    Event::Answer {
        probe: probe.to_owned(),
        rule,
        verdict,
        outcome: name.to_owned(),
        by: medium.map(|medium| match medium {
            Medium::Terminal | Medium::Command => local_account(),
            Medium::Chat { owner, .. } => owner.to_owned(),
        }),
        medium: medium.map(|medium| medium.name().to_owned()),
        waited_ms: waited_ms.try_into().unwrap_or(0),
        span: match outcome {
            Outcome::Answered(answer) => answer.span().map(|span| match span {
                Span::For(time) => format!("{}s", time.as_secs()),
                Span::Session => "session".to_owned(),
                Span::Always => "always".to_owned(),
            }),
            _ => None,
        },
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
