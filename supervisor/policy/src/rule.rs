//! Rules, as `rules.toml` holds them.

use std::sync::LazyLock;

use serde::Deserialize;
use zapbox_base::Shown;

use crate::glob::Glob;
use crate::part::{Part, Sign};
use crate::places::Place;
use crate::programs::Reading;

use crate::touch::{Access, Target};
use crate::{Machine, Places, RuleId, RuleInfo, Ruling, Scope, Subject, Verdict, tools};

/// Parsed when the first command is judged, which keeps it off the start-up path.
pub(crate) static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/rules.json")))
        .expect("the rules are tested")
});

#[derive(Deserialize)]
pub(crate) struct BuiltIn {
    pub rule: Vec<Rule>,
    /// Rules on the floor that have no pattern, because a broker notices them.
    pub effect: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Rule {
    pub id: String,
    #[serde(default)]
    pub tier: Tier,
    /// `{what}` stands for the path or the address that matched.
    pub reason: String,
    pub matches: Option<Pattern>,
    /// Shown beside the rule. The test also judges it.
    pub example: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tier {
    #[default]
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
#[serde(
    expecting = "`matches` takes a list of `runs`, a list of `commands`, a known `sign`, or a list of `access` with a valid `place`"
)]
pub(crate) enum Pattern {
    /// Any of these commands, as [`fits`] reads them.
    Command { commands: Vec<String> },
    /// Any of these accesses to a path in this place.
    Path { access: Vec<Access>, place: Place },
    /// Any of these tools, as [`tools::fits`] reads them, or the sign.
    Tool {
        runs: Vec<String>,
        sign: Option<Sign>,
    },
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

    fn place(&self) -> Option<&Place> {
        match self.matches.as_ref()? {
            Pattern::Path { place, .. } => Some(place),
            _ => None,
        }
    }

    pub fn glob(&self) -> Option<&Glob> {
        match self.place()? {
            Place::Glob(glob) => Some(glob),
            _ => None,
        }
    }

    /// Whether it covers this access to some paths, so that a broker must consult it.
    pub fn guards(&self, wanted: Access) -> bool {
        matches!(&self.matches, Some(Pattern::Path { access, place: Place::Glob(_) }) if access.contains(&wanted))
    }

    /// Whether it goes by a command's words alone.
    pub fn is_about_words(&self) -> bool {
        matches!(
            self.matches,
            Some(Pattern::Command { .. } | Pattern::Tool { sign: None, .. })
        )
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
        let whole =
            |what: &str| self.ruling(self.reason.replace("{what}", what), part.scope_around([]));
        let signed =
            |sign: &Sign| Some(whole(&part.signs.iter().find(|(seen, _)| seen == sign)?.1));
        match self.matches.as_ref()? {
            Pattern::Command { commands } => {
                let reading = part.reading.filter(|reading| !reading.is_idle)?;
                commands.iter().find(|pattern| fits(pattern, reading))?;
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
                // The owner is told how to open them.
                let outside = matches!(place, Place::Outside(_))
                    .then(|| Subject::Trees(found.iter().map(|it| it.real.clone()).collect()));
                (!is_spared(trees.map(Subject::Trees))).then(|| Ruling {
                    subject: outside,
                    ..self.ruling(reason, part.scope_around(found))
                })
            }
            Pattern::Tool { runs, sign } => {
                let mut tools = part.reading.iter().flat_map(|reading| &reading.tools);
                let spares_sqlite = self.id == RuleId::DATABASE.as_str();
                let fitting = (tools.clone()).rfind(|tool| {
                    tools::fits(runs, tool) && !(spares_sqlite && tool.uses_only_sqlite)
                });
                let named =
                    fitting.map(|tool| whole(&format!("with {}", Shown::text(tool.name.as_ref()))));
                let mut ruling = named.or_else(|| signed(sign.as_ref()?))?;
                ruling.scope.tool = fitting.or(tools.next_back()).map(|tool| tool.name.clone());
                Some(ruling)
            }
            Pattern::Sign { sign } => signed(sign),
        }
    }

    fn ruling(&self, reason: String, scope: Scope) -> Ruling {
        Ruling {
            verdict: self.tier.verdict(),
            rule: self.id.clone().into(),
            subject: None,
            reason,
            details: None,
            observe: false,
            scope,
        }
    }
}

/// Whether the rules forbid sending this file.
pub(crate) fn is_credential(target: &Target, places: &Places) -> bool {
    let mut named = BUILT_IN.rule.iter().filter_map(Rule::place);
    named.any(|place| matches!(place, Place::Credential(_)) && places.holds(place, target))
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

/// Whether a command fits `pattern`: a program, its first operands, and options in any order, of
/// which `--name` must be given and `!--name` must not.
fn fits(pattern: &str, reading: &Reading) -> bool {
    let mut operands = [&reading.program]
        .into_iter()
        .chain(&reading.arguments.operands);
    pattern
        .split_whitespace()
        .all(|word| match word.split_once("--") {
            Some(("", option)) => reading.arguments.has(option),
            Some(("!", option)) => !reading.arguments.has(option),
            _ => operands.next().is_some_and(|operand| operand == word),
        })
}
