//! Paths inside the boundary that stay read-only, and the regular expressions that match them.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Any number of names. `.` is avoided, since it may stop at a line break in a name.
const ANY_NAMES: &str = "(/[^/]+)*";

/// Paths that Linux asks about. Seatbelt cannot ask, so it refuses to change them.
#[derive(Clone, Debug)]
pub struct Guarded {
    pub root: PathBuf,
    pub reach: Reach,
    /// Each is a way down from where `reach` lets it start. Case is ignored, as APFS does.
    pub patterns: Vec<Vec<Name>>,
}

#[derive(Clone, Debug)]
pub enum Reach {
    /// The patterns start in the root.
    Top,
    /// They start in any folder that is not inside one with these names.
    AnyDepth { except: Vec<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Exact(String),
    /// With `*` and `?`, which stay within the name.
    Wild(String),
    /// Any number of names, or none.
    Any,
}

impl Guarded {
    /// What follows the root and the starting folder in a guarded path.
    pub(crate) fn paths(&self) -> Option<String> {
        one_of(self.patterns.iter().map(Vec::as_slice))
    }

    /// The same for the folders that a pattern names on its way, such as `.git` for `.git/hooks`.
    pub(crate) fn folders(&self) -> Option<String> {
        one_of(self.patterns.iter().flat_map(|pattern| {
            let is_exact = |name: &&Name| matches!(name, Name::Exact(_));
            let exact = pattern.iter().take_while(is_exact).count();
            (1..=exact)
                .filter(|length| !matches!(pattern[*length..], [] | [Name::Any]))
                .map(|length| &pattern[..length])
        }))
    }

    /// What lies between the root and a pattern: where it counts, and where it does not after all.
    pub(crate) fn starts(&self) -> (&'static str, Option<String>) {
        let Reach::AnyDepth { except } = &self.reach else {
            return ("", None);
        };
        let names: Vec<String> = (except.iter())
            .map(|name| name.chars().map(quoted).collect())
            .collect();
        let inside = format!("{ANY_NAMES}/({}){ANY_NAMES}", names.join("|"));
        (ANY_NAMES, (!names.is_empty()).then_some(inside))
    }
}

fn one_of<'a>(patterns: impl Iterator<Item = &'a [Name]>) -> Option<String> {
    let choices: BTreeSet<String> = patterns
        .map(|pattern| pattern.iter().map(Name::expression).collect())
        .collect();
    (!choices.is_empty()).then(|| format!("({})$", Vec::from_iter(choices).join("|")))
}

impl Name {
    fn expression(&self) -> String {
        let (name, is_wild) = match self {
            Name::Exact(name) => (name, false),
            Name::Wild(name) => (name, true),
            Name::Any => return ANY_NAMES.to_owned(),
        };
        let pieces = name.chars().map(|character| match character {
            '*' if is_wild => "[^/]*".to_owned(),
            // A character beyond ASCII is several bytes.
            '?' if is_wild => "([^/]|[^ -~]+)".to_owned(),
            'a'..='z' | 'A'..='Z' => {
                let lower = character.to_ascii_lowercase();
                format!("[{lower}{}]", character.to_ascii_uppercase())
            }
            _ => quoted(character),
        });
        ["/".to_owned()].into_iter().chain(pieces).collect()
    }
}

fn quoted(character: char) -> String {
    if r"\.+*?()|[]{}^$".contains(character) {
        format!("\\{character}")
    } else {
        character.to_string()
    }
}
