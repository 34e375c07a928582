//! What the owner reads when a session ends.

use zapbox_base::Shown;
use zapbox_gate::Gate;

use crate::Reporter;

const MOST_LINES: usize = 5;

pub fn report(gate: &Gate, refusals: &[String], report: Reporter) {
    for (rule, count) in gate.observations().unwrap_or_default() {
        report(&format!("observed {}: {count}", Shown::text(rule.as_ref())));
    }
    (refusals.iter().take(MOST_LINES)).for_each(|refusal| report(refusal));
    if refusals.len() > MOST_LINES {
        report(&format!(
            "and {} more refusals",
            refusals.len() - MOST_LINES
        ));
    }
}
