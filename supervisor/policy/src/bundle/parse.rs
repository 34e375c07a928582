//! Reads a bundle's text. Whatever is not understood is refused, and whatever is shown is escaped.

use serde::Deserialize;
use zapbox_base::Shown;

use super::Bundle;
use crate::rule::{Pattern, Rule, Tier};
use crate::{Examples, RuleId};

const LONGEST_ID: usize = 64;
const LONGEST_REASON: usize = 400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u64,
    title: Option<String>,
    #[serde(default)]
    rule: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: String,
    #[serde(default)]
    tier: Tier,
    reason: String,
    matches: Pattern,
    example: String,
    #[serde(default)]
    must: Vec<String>,
    #[serde(default)]
    must_not: Vec<String>,
    #[serde(default)]
    must_line: Vec<String>,
    #[serde(default)]
    must_not_line: Vec<String>,
}

impl Bundle {
    /// `name` is the owner's for it, and becomes part of each id and reason. An error is safe to show.
    pub fn parse(name: &str, text: &str) -> Result<Bundle, String> {
        if text.len() > Bundle::LARGEST {
            return Err(format!("it is larger than {} KiB", Bundle::LARGEST >> 10));
        }
        let file: File = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |it| it.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            format!("line {line}: {}", excerpt(error.message()))
        })?;
        let mut bundle = Bundle {
            version: file.version,
            title: file.title,
            observe: false,
            rules: Vec::new(),
            programs: Default::default(),
            examples: Vec::new(),
        };
        for rule in file.rule {
            let id = excerpt(&rule.id);
            (bundle.add(name, rule)).map_err(|problem| format!("the rule `{id}`: {problem}"))?;
        }
        Ok(bundle)
    }

    fn add(&mut self, name: &str, rule: Written) -> Result<(), String> {
        let tier = match rule.tier {
            Tier::Floor => "floor",
            Tier::Never => "never",
        };
        let own_id = (rule.id.strip_prefix(&format!("{tier}:"))).unwrap_or(&rule.id);
        if !is_plain(own_id) {
            return Err(format!(
                "in the tier {tier}, an id is `{tier}:` and up to {LONGEST_ID} letters, digits and dashes"
            ));
        }
        if rule.reason.trim().is_empty() || rule.reason.chars().count() > LONGEST_REASON {
            return Err(format!("a reason has 1 to {LONGEST_REASON} characters"));
        }
        for program in programs(&rule.matches) {
            // It may become the name of a shim's file.
            if !is_plain(program) {
                let program = excerpt(program);
                return Err(format!(
                    "a pattern starts with a program's name, with no folder or wildcard, and `{program}` is none"
                ));
            }
            self.programs.insert(program.to_owned());
        }
        let id = RuleId::in_bundle(tier, name, own_id).to_string();
        let reason = Shown::text(rule.reason.trim().as_ref());
        self.rules.push(Rule {
            id: id.clone(),
            tier: rule.tier,
            reason: format!("The bundle {name} says: {reason}"),
            matches: Some(rule.matches),
            example: rule.example.clone(),
        });
        self.examples.push(Examples {
            id,
            example: rule.example,
            must: rule.must,
            must_not: rule.must_not,
            must_line: rule.must_line,
            must_not_line: rule.must_not_line,
        });
        Ok(())
    }
}

fn programs(pattern: &Pattern) -> Vec<&str> {
    match pattern {
        Pattern::Command { commands } => {
            Vec::from_iter(commands.iter().filter_map(|it| it.split(' ').next()))
        }
        Pattern::Tool { runs, .. } => {
            Vec::from_iter(runs.iter().flat_map(|it| crate::tools::programs_of(it)))
        }
        Pattern::Path { .. } | Pattern::Sign { .. } => Vec::new(),
    }
}

fn is_plain(word: &str) -> bool {
    word.len() <= LONGEST_ID
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (word.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}

fn excerpt(text: &str) -> Shown {
    Shown::text(String::from_iter(text.chars().take(300)).as_ref())
}
