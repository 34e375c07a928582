//! Rules, as `rules.toml` holds them.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::Verdict;
use crate::places::Place;
use crate::programs::Reading;
use crate::touch::Access;

/// Parsed when the first command is judged, which keeps it off the start-up path.
pub(crate) static BUILT_IN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Rule>,
    }
    let file: File = toml::from_str(include_str!("../rules.toml")).expect("rules.toml is tested");
    file.rule
});

#[derive(Debug, Deserialize)]
pub(crate) struct Rule {
    pub id: String,
    pub tier: Tier,
    /// In a path rule, `{path}` stands for what matched.
    pub reason: String,
    pub matches: Pattern,
    pub must: Vec<String>,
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
