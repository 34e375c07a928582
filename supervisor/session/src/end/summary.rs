//! What the owner reads when a session ends.

use zapbox_base::Shown;
use zapbox_gate::Gate;
use zapbox_guards::Refusal;

use crate::Reporter;

const MOST_LINES: usize = 5;

pub fn report(gate: &Gate, refusals: &[&Refusal], report: Reporter) {
    for (rule, count) in gate.observations().unwrap_or_default() {
        report(&format!("observed {}: {count}", Shown::text(rule.as_ref())));
    }
    for Refusal {
        path,
        what,
        opened_by,
        ..
    } in refusals.iter().take(MOST_LINES)
    {
        let remedy = match opened_by {
            Some(root) if root.exists() => format!(
                "--allow-write {} would allow it",
                Shown::command(&[root.into()])
            ),
            Some(root) => format!(
                "once it exists, --allow-write {} would allow it",
                Shown::command(&[root.into()])
            ),
            None => "no flag allows it".to_owned(),
        };
        report(&format!(
            "refused to {what} {}, outside the boundary; {remedy}",
            Shown::text(path.as_os_str())
        ));
    }
    if refusals.len() > MOST_LINES {
        report(&format!(
            "and {} more refusals",
            refusals.len() - MOST_LINES
        ));
    }
}
