//! Finds the user's rules that could speak, so that a thousand cost an action no more than ten.
//!
//! A rule is filed under a word that all it covers must hold. What is found still has to match,
//! and comes in the order in which it was written, since the first among equals decides.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Pattern, UserRule};
use crate::touch::Target;
use crate::wildcard;

#[derive(Debug, Default)]
pub(crate) struct UserRules {
    all: Vec<UserRule>,
    programs: Index,
    paths: Index,
    tools: Index,
    /// The ids that only rules about the agent's own actions have.
    agent_only: BTreeSet<String>,
}

/// Holds places in the list of rules.
#[derive(Debug, Default)]
struct Index {
    by_word: BTreeMap<OsString, Vec<usize>>,
    /// Every word of these has a wildcard, so they are always tried.
    wild: Vec<usize>,
}

impl UserRules {
    pub fn new(written: Vec<UserRule>) -> UserRules {
        let all = Vec::from_iter(written.into_iter().flat_map(UserRule::readings));
        let mut rules = UserRules::default();
        let ids = |agent_only| {
            all.iter()
                .filter(move |it| it.agent_only == agent_only)
                .map(UserRule::id)
        };
        rules.agent_only.extend(ids(true));
        // Otherwise a project's file could narrow the owner's rule by repeating it.
        for id in ids(false) {
            rules.agent_only.remove(&id);
        }
        for (place, rule) in all.iter().enumerate() {
            match &rule.pattern {
                Pattern::Command(command) => rules.programs.file(place, [command.program()]),
                Pattern::Name(command) => {
                    rules.programs.file(place, [command.program()]);
                    rules.tools.file(place, [rule.text()]);
                }
                Pattern::Tool(name) => rules.tools.file(place, [name.as_str()]),
                Pattern::Domain(_) => rules.tools.file(place, ["WebFetch"]),
                Pattern::Change(glob) | Pattern::Read(glob) => {
                    rules
                        .paths
                        .file(place, glob.names.iter().map(String::as_str));
                }
            }
        }
        UserRules { all, ..rules }
    }

    pub fn is_agent_only(&self, id: &str) -> bool {
        self.agent_only.contains(id)
    }

    /// A rule with several readings is there once for each.
    pub fn all(&self) -> &[UserRule] {
        &self.all
    }

    pub fn for_program(&self, name: &OsStr) -> impl Iterator<Item = &UserRule> {
        self.at(self.programs.find([name]))
    }

    /// For a tool that goes by any of these names.
    pub fn for_tool(&self, names: &[&str]) -> impl Iterator<Item = &UserRule> {
        self.at(self.tools.find(names.iter().map(OsStr::new)))
    }

    pub fn for_path(&self, path: &Path) -> impl Iterator<Item = &UserRule> {
        self.at(self.paths.find(path))
    }

    pub fn for_targets(&self, targets: &[Target]) -> impl Iterator<Item = &UserRule> {
        self.at(self.paths.find(targets.iter().flat_map(Target::names)))
    }

    fn at(&self, places: BTreeSet<usize>) -> impl Iterator<Item = &UserRule> {
        places.into_iter().map(|place| &self.all[place])
    }
}

impl Index {
    /// Under the rarest of `words`, so that `a/src` and `b/src` are not both tried for every `src`.
    fn file<'w>(&mut self, place: usize, words: impl IntoIterator<Item = &'w str>) {
        let crowd = |word: &&str| self.by_word.get(OsStr::new(word)).map_or(0, Vec::len);
        let plain = words.into_iter().filter(|word| !wildcard::is_wild(word));
        match plain.min_by_key(crowd) {
            Some(word) => self.by_word.entry(word.into()).or_default().push(place),
            None => self.wild.push(place),
        }
    }

    fn find<'w>(&self, words: impl IntoIterator<Item = &'w OsStr>) -> BTreeSet<usize> {
        let mut places: BTreeSet<usize> = self.wild.iter().copied().collect();
        if !self.by_word.is_empty() {
            let filed = words.into_iter().filter_map(|word| self.by_word.get(word));
            places.extend(filed.flatten());
        }
        places
    }
}
