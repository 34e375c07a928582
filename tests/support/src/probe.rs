//! Lists and answers probes as the owner would from another terminal.

use serde_json::Value;

use crate::Scratch;

/// One row of `zapbox probes --json`.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub id: String,
    pub session: String,
    pub rule: String,
    pub action: String,
    pub cwd: String,
    pub deadline: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Approve,
    Deny,
}

impl Scratch {
    /// The rows that `zapbox ARGS --json` prints.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        let outcome = self.zapbox(args).arg("--json").run();
        serde_json::from_str(&outcome.succeeds().stdout)
            .unwrap_or_else(|cause| panic!("{cause} in {outcome}"))
    }

    /// The probes that wait now.
    #[track_caller]
    pub fn probes(&self) -> Vec<Probe> {
        self.json(&["probes"]).iter().map(Probe::from_row).collect()
    }

    #[track_caller]
    pub fn approve(&self, probe: &Probe) {
        self.answer(probe, Answer::Approve);
    }

    #[track_caller]
    pub fn deny(&self, probe: &Probe) {
        self.answer(probe, Answer::Deny);
    }

    #[track_caller]
    pub fn answer(&self, probe: &Probe, answer: Answer) {
        let verb = match answer {
            Answer::Approve => "approve",
            Answer::Deny => "deny",
        };
        self.zapbox([verb, &probe.id]).run().succeeds();
    }
}

impl Probe {
    fn from_row(row: &Value) -> Self {
        let text = |key: &str| {
            row[key]
                .as_str()
                .unwrap_or_else(|| panic!("no {key} in {row}"))
                .to_owned()
        };
        Self {
            id: text("id"),
            session: text("session"),
            rule: text("rule"),
            action: text("action"),
            cwd: text("cwd"),
            deadline: row["deadline"].clone(),
        }
    }
}
