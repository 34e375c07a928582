//! What a waiting or refused command prints. The reader is usually a model.

use zapbox_policy::{Ruling, Shown};
use zapbox_store::{Answer, Outcome, Probe};

pub fn waiting(probe: &Probe) -> String {
    format!(
        "zapbox: waiting for the owner to answer probe {} ({}). Keep waiting; do not retry.",
        probe.id, probe.rule
    )
}

pub fn never(ruling: &Ruling) -> String {
    refusal(
        ruling,
        "No approval can change this; do not try another way.",
    )
}

pub fn not_approved(ruling: &Ruling, outcome: &Outcome) -> String {
    let why = match outcome {
        Outcome::Answered(Answer::Deny {
            reason: Some(reason),
        }) => format!("The owner denied it: {}", Shown::text(reason.as_ref())),
        Outcome::Answered(_) => "The owner denied it; do not retry or work around it.".to_owned(),
        Outcome::Expired => {
            "The probe timed out with no answer, so it is denied; do not work around it.".to_owned()
        }
        Outcome::Withdrawn => "The session is ending, so it is denied.".to_owned(),
    };
    refusal(ruling, &why)
}

pub fn nobody_to_ask(ruling: &Ruling) -> String {
    refusal(
        ruling,
        "It is denied because nobody can answer: the session has no terminal. Start zapbox in a \
         terminal, or with --probe-timeout 15m and answer with `zapbox approve`.",
    )
}

pub fn cannot_ask(ruling: &Ruling, cause: &zapbox_store::Error) -> String {
    refusal(
        ruling,
        &format!("It is denied because the owner could not be asked: {cause}"),
    )
}

fn refusal(ruling: &Ruling, why: &str) -> String {
    format!(
        "zapbox: refused ({}): {}. {why}",
        ruling.rule,
        ruling.reason.trim_end_matches('.')
    )
}
