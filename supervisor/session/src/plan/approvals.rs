//! `--approve`: allowances that the owner gives before the session starts.

use std::path::Path;

use zapbox_base::{Context, OWN_REMOVALS, Shown};
use zapbox_policy::{Policy, Verdict};

use super::standalone::StandalonePolicy;
use crate::{Error, Reporter};

/// Whether a session in `project` would accept these. It also finds a project's file that is broken.
pub fn check_approvals(
    context: &Context,
    approved: &[String],
    project: &Path,
) -> Result<(), Error> {
    check(approved, &StandalonePolicy::at(context, project)?.policy)
}

/// Accepts only the whole id of a rule that asks, or the one narrower allowance.
fn check(approved: &[String], policy: &Policy) -> Result<(), Error> {
    let rules = policy.rules();
    for id in approved.iter().filter(|id| *id != OWN_REMOVALS) {
        let problem = match rules
            .iter()
            .find(|rule| rule.id == *id)
            .map(|rule| rule.tier)
        {
            Some(Verdict::Ask) => continue,
            Some(Verdict::Deny) => "nothing unlocks the never tier",
            _ => {
                "give the whole id of one rule that asks, with no wildcard; `zapbox floor` lists them"
            }
        };
        return Err(Error::Approve {
            rule: id.clone(),
            problem: problem.to_owned(),
        });
    }
    Ok(())
}

/// Checks them, and announces each.
pub fn announce(approved: &[String], policy: &Policy, report: Reporter) -> Result<(), Error> {
    if approved.is_empty() {
        return Ok(());
    }
    check(approved, policy)?;
    // Not even `--quiet` hides this line.
    report(&format!(
        "approved in advance for this session: {}",
        Shown::text(approved.join(", ").as_ref())
    ));
    Ok(())
}
