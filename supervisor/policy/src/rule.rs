//! Rules, as `rules.toml` holds them.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::part::Part;
use crate::place::Place;
use crate::programs::Reading;
use crate::sign::Sign;
use crate::touch::{Access, Target};
use crate::{Machine, Places, RuleInfo, Ruling, Scope, Subject, Verdict};

/// Parsed when the first command is judged, which keeps it off the start-up path.
pub(crate) static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| toml::from_str(include_str!("../rules.toml")).expect("rules.toml is tested"));

#[derive(Deserialize)]
pub(crate) struct BuiltIn {
    pub rule: Vec<Rule>,
    pub effect: Vec<Effect>,
}

/// A rule on the floor that has no pattern, because a broker notices it.
#[derive(Deserialize)]
pub(crate) struct Effect {
    pub id: String,
    pub reason: String,
    example: String,
}

impl Effect {
    pub fn info(&self) -> RuleInfo {
        RuleInfo {
            id: self.id.clone(),
            tier: Verdict::Ask,
            reason: self.reason.replace("{what}", "…"),
            example: self.example.clone(),
            built_in: true,
            observe: false,
        }
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Rule {
    pub id: String,
    pub tier: Tier,
    /// `{what}` stands for the path or the address that matched.
    pub reason: String,
    pub matches: Pattern,
    /// Shown beside the rule. The test also judges it.
    pub example: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tier {
    Floor,
    Never,
}

impl Tier {
    pub fn verdict(self) -> Verdict {
        match self {
            Tier::Floor => Verdict::Ask,
            Tier::Never => Verdict::Deny,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Pattern {
    /// Any of these commands.
    Command { commands: Vec<CommandPattern> },
    /// Any of these accesses to a path in this place.
    Path { access: Vec<Access>, place: Place },
    /// Something that the policy notices by itself.
    Sign { sign: Sign },
}

impl Rule {
    pub fn info(&self) -> RuleInfo {
        RuleInfo {
            id: self.id.clone(),
            tier: self.tier.verdict(),
            reason: self.reason.replace("{what}", "…"),
            example: self.example.clone(),
            built_in: true,
            observe: false,
        }
    }

    pub fn glob(&self) -> Option<&crate::glob::Glob> {
        match &self.matches {
            Pattern::Path {
                place: Place::Glob(glob),
                ..
            } => Some(glob),
            _ => None,
        }
    }

    /// `None` if the rule does not cover the part, or is on the floor and only scratch is at stake.
    pub fn apply(
        &self,
        part: &Part,
        places: &Places,
        machine: Option<&dyn Machine>,
    ) -> Option<Ruling> {
        let is_spared = |subject: Option<Subject>| {
            let pair = subject.zip(machine).filter(|_| self.tier == Tier::Floor);
            pair.is_some_and(|(subject, machine)| machine.is_scratch(&subject))
        };
        match &self.matches {
            Pattern::Command { commands } => {
                let reading = part.reading.filter(|reading| !reading.is_idle)?;
                commands.iter().find(|pattern| pattern.covers(reading))?;
                let subject = match &reading.git {
                    Some(git) => git.subject.clone(),
                    None => part.removed_trees().map(Subject::Trees),
                };
                let reason = with_real_targets(&self.reason, &part.targets);
                let scope = part.scope(machine?);
                (!is_spared(subject.clone())).then(|| Ruling {
                    subject,
                    ..self.ruling(reason, scope)
                })
            }
            Pattern::Path { access, place } => {
                let applies = |target: &&Target| access.contains(&target.access) && !target.is_idle;
                let touched: Vec<&Target> = part.targets.iter().filter(applies).collect();
                let (what, found) = places.find(place, &touched, machine)?;
                // A script may clear away what it made itself, but what it puts there counts.
                let removed =
                    |it: &&Target| (it.access.removes() && !it.is_vague).then(|| it.real.clone());
                let trees: Option<Vec<_>> = found.iter().map(removed).collect();
                let reason = self.reason.replace("{what}", &what);
                (!is_spared(trees.map(Subject::Trees)))
                    .then(|| self.ruling(reason, part.scope_around(found)))
            }
            Pattern::Sign { sign } => {
                let (_, what) = part.signs.iter().find(|(seen, _)| seen == sign)?;
                Some(self.ruling(self.reason.replace("{what}", what), part.scope_around([])))
            }
        }
    }

    fn ruling(&self, reason: String, scope: Scope) -> Ruling {
        Ruling {
            verdict: self.tier.verdict(),
            rule: self.id.clone().into(),
            subject: None,
            reason,
            observe: false,
            scope,
        }
    }
}

/// Whether the rules forbid sending this file.
pub(crate) fn is_credential(target: &Target, places: &Places) -> bool {
    BUILT_IN.rule.iter().any(|rule| match &rule.matches {
        Pattern::Path {
            place: place @ Place::Credential(_),
            ..
        } => places.holds(place, target),
        _ => false,
    })
}

/// The command shows the owner names; where a link takes one elsewhere, the reason says where.
fn with_real_targets(reason: &str, targets: &[Target]) -> String {
    let linked = targets.iter().filter(|target| target.is_through_link());
    let linked: Vec<String> = linked.map(Target::describe).collect();
    if linked.is_empty() {
        return reason.to_owned();
    }
    format!("{reason} It acts on {}.", linked.join(", "))
}

/// A program, its first operands, and options in any order: `--name` must be given, and
/// `!--name` must not.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "String")]
pub(crate) struct CommandPattern {
    program: String,
    operands: Vec<String>,
    with: Vec<String>,
    without: Vec<String>,
}

impl From<String> for CommandPattern {
    fn from(text: String) -> CommandPattern {
        let mut words = text.split_whitespace();
        let program = words.next().unwrap_or_default().to_owned();
        let mut pattern = CommandPattern {
            program,
            ..CommandPattern::default()
        };
        for word in words {
            match (word.strip_prefix("--"), word.strip_prefix("!--")) {
                (Some(option), _) => pattern.with.push(option.to_owned()),
                (_, Some(option)) => pattern.without.push(option.to_owned()),
                _ => pattern.operands.push(word.to_owned()),
            }
        }
        pattern
    }
}

impl CommandPattern {
    pub fn covers(&self, reading: &Reading) -> bool {
        let given = &reading.arguments;
        let leading = given.operands.iter().take(self.operands.len());
        reading.program == *self.program
            && leading.eq(self.operands.iter().map(String::as_str))
            && self.with.iter().all(|option| given.has(option))
            && !self.without.iter().any(|option| given.has(option))
    }
}
