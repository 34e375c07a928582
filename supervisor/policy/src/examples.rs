//! A rule's examples, judged and never run.

use std::ffi::OsString;
use std::path::Path;

use serde::Deserialize;
use zapbox_base::Shown;

use crate::{Command, Judgement, Machine, Policy, Script, Verdict};

/// `must` and `must_not` are argument lists, split at spaces. The others are command lines.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Examples {
    /// The rule's id, which starts with its tier.
    pub id: String,
    pub example: String,
    pub must: Vec<String>,
    pub must_not: Vec<String>,
    pub must_line: Vec<String>,
    pub must_not_line: Vec<String>,
}

impl Examples {
    /// One line, safe to show, for each example that `policy` disagrees with. They start in its project.
    pub fn failures(&self, policy: &Policy, machine: &dyn Machine) -> Vec<String> {
        let tier = match self.id.starts_with("never:") {
            true => Verdict::Deny,
            false => Verdict::Ask,
        };
        let mut failures = Vec::new();
        let mut expect = |must: bool, example: &str, judgement: Judgement, is_watched: bool| {
            let speaks = (judgement.findings.iter()).any(|it| it.ruling.rule.as_str() == self.id);
            let decides = judgement.strictest().is_some_and(|it| it.verdict == tier);
            let problem = match (must, speaks) {
                (true, false) => "does not match its example",
                (false, true) => "matches what it must not",
                (true, true) if !decides => "is overruled by a stricter rule in",
                (true, true) if !is_watched => "would not be consulted by the exec gate for",
                _ => return,
            };
            let example = Shown::text(example.as_ref());
            failures.push(format!("{} {problem}: {example}", self.id));
        };
        for (must, example) in labelled(&self.must, &self.must_not) {
            let command = Command {
                argv: example.split(' ').map(OsString::from).collect(),
                cwd: policy.places.project.clone(),
                ..Command::default()
            };
            let program = (command.argv.first()).and_then(|it| Path::new(it).file_name());
            let is_watched = program.is_some_and(|it| policy.watches(it));
            expect(must, example, policy.judge(&command, machine), is_watched);
        }
        let lines = labelled(&self.must_line, &self.must_not_line);
        for (must, line) in lines.chain([(true, &self.example)]) {
            expect(must, line, judge_line(policy, line, machine), true);
        }
        failures
    }
}

fn labelled<'a>(yes: &'a [String], no: &'a [String]) -> impl Iterator<Item = (bool, &'a String)> {
    (yes.iter().map(|it| (true, it))).chain(no.iter().map(|it| (false, it)))
}

pub(crate) fn judge_line(policy: &Policy, line: &str, machine: &dyn Machine) -> Judgement {
    let script = Script {
        text: line.into(),
        cwd: policy.places.project.clone(),
        env: vec![("HOME".into(), policy.places.home.clone().into())],
    };
    policy.judge_script(&script, machine)
}
