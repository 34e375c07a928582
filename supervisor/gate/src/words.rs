//! What a waiting or refused command prints. The reader is usually a model.

use zapbox_base::Shown;
use zapbox_policy::Ruling;
use zapbox_store::{Answer, Outcome, Probe};

use crate::desk::Unasked;
use crate::flood::{Flood, MOST_DENIALS, MOST_WAITING};

pub const UNRECORDED: &str = "zapbox: refused: the ledger cannot be written, and nothing runs \
    unrecorded. The owner has to make room on the disk, or mend zapbox's state folder.";

/// For the owner.
pub(crate) fn unwritable(cause: &zapbox_store::Error) -> String {
    format!(
        "the ledger cannot be written, so the agent's commands are refused until it can: {cause}"
    )
}

/// How a question ended, for the gate's log. An owner's reason may quote the command, so it is left out.
pub(crate) fn ending(outcome: &Result<Outcome, Unasked>) -> &'static str {
    match outcome {
        Ok(Outcome::Answered(Answer::Deny { .. })) => "denied",
        Ok(Outcome::Answered(_)) => "approved",
        Ok(Outcome::Covered) => "covered",
        Ok(Outcome::Expired) => "expired",
        Ok(Outcome::Withdrawn) => "withdrawn",
        Err(_) => "not asked",
    }
}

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
        Outcome::Answered(_) | Outcome::Covered => {
            "The owner denied it; do not retry or work around it.".to_owned()
        }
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
         terminal, link a chat (`zapbox medium connect telegram`), or start it with \
         --probe-timeout 15m and answer with `zapbox approve`.",
    )
}

pub(crate) fn unasked(ruling: &Ruling, cause: &Unasked) -> String {
    refusal(ruling, &format!("It is denied because {cause}"))
}

pub(crate) fn flood(flood: Flood) -> String {
    match flood {
        Flood::TooMany => {
            format!("{MOST_WAITING} probes are waiting already; wait for their answers.")
        }
        Flood::Repeated => {
            format!("it was denied {MOST_DENIALS} times in the last minute; stop retrying.")
        }
    }
}

/// For the owner.
pub(crate) fn flood_notice(flood: Flood, probe: &Probe) -> String {
    match flood {
        Flood::TooMany => format!(
            "a flood of probes: while {MOST_WAITING} wait, further ones are denied without asking"
        ),
        Flood::Repeated => format!(
            "a flood of retries: a command denied {MOST_DENIALS} times in a minute is denied again without asking ({})",
            probe.rule
        ),
    }
}

/// One answer settles every rule that asks, so the owner reads them all.
pub fn reasons(first: &Ruling, others: &[&Ruling]) -> String {
    let mut reasons = first.reason.clone();
    for other in others {
        if !reasons.contains(&other.reason) {
            reasons += &format!(" Also {}: {}", other.rule, other.reason);
        }
    }
    reasons
}

fn refusal(ruling: &Ruling, why: &str) -> String {
    format!(
        "zapbox: refused ({}): {}. {why}",
        ruling.rule,
        ruling.reason.trim_end_matches('.')
    )
}
