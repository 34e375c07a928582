//! Whether a bundle does what its examples say, and leaves ordinary work alone.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_base::paths::without_dots;

use super::Bundle;
use crate::examples::judge_line;
use crate::{Kind, Machine, Places, Policy, Subject};

const ORDINARY: &str = include_str!("ordinary.txt");
const PROJECT: &str = "/home/u/projects/app";

impl Bundle {
    /// One line, safe to show, for each failure. The answer is the same on every machine.
    pub fn check(self) -> Vec<String> {
        let bundle = Arc::new(Bundle {
            observe: false,
            ..self
        });
        let policy = Policy::new(example_places(), Vec::new()).with_bundles(vec![bundle.clone()]);
        let examples = bundle.examples.iter();
        let mut failures =
            Vec::from_iter(examples.flat_map(|it| it.failures(&policy, &ExampleMachine)));
        let mut reported = HashSet::new();
        for line in ORDINARY.lines().filter(|line| !line.starts_with('#')) {
            for finding in judge_line(&policy, line, &ExampleMachine).findings {
                let rule = finding.ruling.rule;
                if rule.is_in_bundle() && reported.insert(rule.to_string()) {
                    failures.push(format!("{rule} would stop an ordinary command: {line}"));
                }
            }
        }
        failures
    }
}

fn example_places() -> Places {
    let in_home =
        |names: &[&str]| Vec::from_iter(names.iter().map(|it| Path::new("/home/u").join(it)));
    Places {
        home: "/home/u".into(),
        project: PROJECT.into(),
        projects_root: in_home(&["projects"]),
        temp: "/tmp".into(),
        build_output: ["build", "node_modules", "target"].iter().collect(),
        writable: ["/home/u/projects", "/tmp"]
            .map(PathBuf::from)
            .into_iter()
            .collect(),
        secrets: in_home(&[".ssh", ".aws"]),
        opened: Vec::new(),
        own: in_home(&[".config/zapbox", ".local/state/zapbox"]),
    }
}

/// Every path exists and is no link, every folder is empty, and nothing is scratch.
struct ExampleMachine;

impl Machine for ExampleMachine {
    fn resolve(&self, path: &Path) -> PathBuf {
        without_dots(path)
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        Some(match path.extension() {
            Some(_) => Kind::Other,
            None => Kind::Folder,
        })
    }

    fn entries(&self, _: &Path) -> Vec<OsString> {
        Vec::new()
    }

    fn owners_variable(&self, _: &str) -> Option<OsString> {
        None
    }

    fn owners_file(&self, _: &Path) -> Option<String> {
        None
    }

    fn callers(&self) -> Vec<Vec<OsString>> {
        Vec::new()
    }

    fn is_scratch(&self, _: &Subject) -> bool {
        false
    }
}
