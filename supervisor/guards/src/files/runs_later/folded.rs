//! Paths as a volume that ignores case would compare them.

use std::path::Path;

/// A path in lower case, with the same number of parts. It is compared, and never opened.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Folded(String);

/// Where a path lies, seen from a guarded one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// It is the guarded path, or lies below it.
    Within,
    /// It is a folder on the way there, so a link in its place would lead the way elsewhere.
    Above,
}

impl Folded {
    pub fn new(path: impl AsRef<Path>) -> Folded {
        let path = path.as_ref();
        if let Some(text) = path.to_str().filter(|text| text.is_ascii()) {
            return Folded(text.to_ascii_lowercase());
        }
        // By way of upper case, `ſ` becomes `s` and `ﬁ` becomes `fi`.
        let text = path.to_string_lossy().to_lowercase().to_uppercase();
        let kept = text.chars().filter(|&c| !is_ignorable(c));
        Folded(kept.flat_map(char::to_lowercase).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its parts, last first.
    pub fn upwards(&self) -> impl Iterator<Item = &str> {
        self.0.rsplit('/')
    }

    pub fn name(&self) -> &str {
        self.upwards().next().unwrap_or_default()
    }

    /// Each end of it that starts with a whole name.
    pub fn tails(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(at, _)| &self.0[at + 1..])
    }
}

pub fn position(path: &str, guarded: &Folded) -> Option<Position> {
    let holds = |outer: &str, inner: &str| {
        let rest = inner.strip_prefix(outer);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    if holds(&guarded.0, path) {
        return Some(Position::Within);
    }
    holds(path, &guarded.0).then_some(Position::Above)
}

/// Characters that some volumes leave out when they compare names.
fn is_ignorable(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}
