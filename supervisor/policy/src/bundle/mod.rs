//! Rules that somebody else wrote. They can ask or deny, and do nothing else.

mod check;
mod parse;

use std::collections::BTreeSet;
use std::ffi::OsStr;

use crate::part::Part;
use crate::rule::Rule;
use crate::{Examples, Machine, Places, RuleInfo, Ruling, tools};

#[derive(Debug)]
pub struct Bundle {
    pub version: u64,
    /// What its author calls it, which tells apart the bundles of one key.
    pub title: Option<String>,
    /// Record a match, and never block.
    pub observe: bool,
    pub(crate) rules: Vec<Rule>,
    /// Those that the rules name.
    pub(crate) programs: BTreeSet<String>,
    examples: Vec<Examples>,
}

impl Bundle {
    /// In bytes. Every rule is tried in turn, so this also bounds what a bundle costs an action.
    pub const LARGEST: usize = 256 << 10;

    pub fn rules(&self) -> impl Iterator<Item = RuleInfo> {
        self.rules.iter().map(|rule| RuleInfo {
            built_in: false,
            observe: self.observe,
            ..rule.info()
        })
    }

    pub(crate) fn watches(&self, program: &OsStr) -> bool {
        let names = [
            program.to_str().unwrap_or_default(),
            tools::name_of(program),
        ];
        names.iter().any(|name| self.programs.contains(*name))
    }

    /// What the `chosen` rules say about `part`.
    pub(crate) fn rulings(
        &self,
        chosen: impl Fn(&Rule) -> bool,
        part: &Part,
        places: &Places,
        machine: Option<&dyn Machine>,
    ) -> impl Iterator<Item = Ruling> {
        let rules = self.rules.iter().filter(move |rule| chosen(rule));
        let rulings = rules.filter_map(move |rule| rule.apply(part, places, machine));
        rulings.map(|ruling| Ruling {
            observe: self.observe,
            // Guards lend keys and offer openings by the subject, which is not a bundle's to decide.
            subject: None,
            ..ruling
        })
    }
}
