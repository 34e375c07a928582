//! What a waiting or refused command prints. The reader is usually a model.

use zapbox_base::{OWN_REMOVALS, Opening, OpeningKind, Shown};
use zapbox_policy::{RuleId, Ruling};
use zapbox_store::{Answer, BUILD_FOLDER_SCOPE, Outcome, Probe};

pub const UNRECORDED: &str = "zapbox: refused: the ledger cannot be written, and nothing runs \
    unrecorded. The owner has to make room on the disk, or mend zapbox's state folder.";

/// For the owner.
pub(crate) fn unwritable(cause: &zapbox_store::Error) -> String {
    format!(
        "the ledger cannot be written, so the agent's commands are refused until it can: {cause}"
    )
}

/// How a question ended, for the gate's log. An owner's reason may quote the command, so it is left out.
pub fn ending(outcome: Option<&Outcome>) -> &'static str {
    match outcome {
        Some(Outcome::Answered(Answer::Deny { .. })) => "denied",
        Some(Outcome::Answered(_)) => "approved",
        Some(Outcome::Covered) => "covered",
        Some(Outcome::Expired) => "expired",
        Some(Outcome::Withdrawn) => "withdrawn",
        None => "not asked",
    }
}

pub fn waiting(probe: &Probe) -> String {
    format!(
        "zapbox: waiting for the owner to answer probe {} ({}). Keep waiting; do not retry.",
        probe.id, probe.rule
    )
}

/// Without it, a command that prints nothing would seem to be waiting still.
pub fn approved(probe: &Probe) -> String {
    format!(
        "zapbox: the owner approved it ({}); it goes ahead.",
        probe.rule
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
            ..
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

/// How the owner lifts a refusal.
pub fn remedy(opening: &Opening, session: &str) -> String {
    format!(
        "The owner can allow it with `zapbox allow {opening} --session {session}`, or from the start with {}",
        opening.flag()
    )
}

pub fn nobody_to_ask(ruling: &Ruling) -> String {
    let refusal = refusal(
        ruling,
        "It is denied because nobody can answer: the session has no terminal. Start zapbox in a \
         terminal, link a chat (`zapbox medium connect telegram`), or start it with \
         --probe-timeout 15m and answer with `zapbox approve`.",
    );
    match ruling.scope.is_own {
        true => format!("{refusal} `--approve {OWN_REMOVALS}` allows such a removal in advance."),
        false => refusal,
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
    for details in [first].iter().chain(others).flat_map(|it| &it.details) {
        reasons += &format!(" {details}");
    }
    reasons
}

pub fn refusal(ruling: &Ruling, why: &str) -> String {
    format!(
        "zapbox: refused ({}): {}. {why}",
        ruling.rule,
        ruling.reason.trim_end_matches('.')
    )
}

/// What an allowance for this ruling would cover, in words for the owner.
pub fn allowance(Ruling { rule, scope, .. }: &Ruling) -> String {
    let place = Shown::text(scope.place.as_os_str());
    if scope.is_build_folder {
        return format!("{BUILD_FOLDER_SCOPE} {place}; always marks it as disposable");
    }
    if scope.is_own {
        return format!("{OWN_REMOVALS} anywhere: absent, disposable or made in this session");
    }
    if let Some(destination) = &scope.destination {
        return format!("{rule} to {destination}, for every program");
    }
    if *rule == RuleId::NETWORK {
        return format!("{rule} to the socket {place}, for every program");
    }
    let remote = (scope.remote.as_ref()).map_or(String::new(), |it| {
        format!(" to {}", Shown::text(it.as_ref()))
    });
    let tool = (scope.tool.as_ref()).map_or(String::new(), |it| {
        format!(" with {}", Shown::text(it.as_ref()))
    });
    let wider = match (scope.forced, scope.leaks) {
        (false, false) => "",
        _ if *rule == RuleId::CREDENTIALS => ", changes too,",
        (true, false) => ", forced too,",
        (false, true) => ", with secrets too,",
        (true, true) => ", forced and with secrets too,",
    };
    let kind = match scope.repository {
        true => "in the repository",
        false => "under",
    };
    format!(
        "{}{remote}{tool}{wider} {kind} {place}",
        Shown::text(rule.as_str().as_ref())
    )
}

/// The flag that would have answered this ruling in advance, if there is one.
pub fn quieted_by(ruling: &Ruling) -> Option<String> {
    match &ruling.scope.destination {
        Some(destination) => Some(format!("--allow-host {destination}")),
        None if ruling.rule == RuleId::NETWORK => {
            Some((OpeningKind::Socket.of(&ruling.scope.place).flag()).to_string())
        }
        None if ruling.scope.forced || ruling.scope.leaks => None,
        None if ruling.scope.is_own => Some(format!("--approve {OWN_REMOVALS}")),
        None => flag_for(&ruling.rule),
    }
}

/// The flag of `zapbox run` that quiets a rule. None answers what the agent itself asks.
pub fn flag_for(rule: &RuleId) -> Option<String> {
    if *rule == RuleId::POSTURE {
        return Some("--probe no".to_owned());
    }
    let id = Shown::command(&[rule.as_str().into()]);
    (!rule.is_agent_permission()).then(|| format!("--approve {id}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wider_allowance_is_named_for_what_it_adds() {
        for (rule, words) in [
            (RuleId::GIT_PUSH, "forced too"),
            (RuleId::CREDENTIALS, "changes too"),
        ] {
            let mut ruling = Ruling::ask(rule, String::new(), "/".as_ref());
            ruling.scope.forced = true;
            assert!(allowance(&ruling).contains(words), "{words}");
        }
    }
}
