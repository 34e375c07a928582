//! Patterns over names.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// A name with an optional `*` at either end. Case is ignored.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        let core = text.strip_prefix('*').unwrap_or(&text);
        let core = core.strip_suffix('*').unwrap_or(core);
        if core.is_empty() || core.contains('*') {
            return Err(format!(
                "{text:?} must be a name, with `*` only at its start or end"
            ));
        }
        Ok(Pattern(text))
    }
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `path` starts with a match that has as many names as the pattern.
    pub fn matches_start(&self, path: &Path) -> bool {
        let start = PathBuf::from_iter(path.iter().take(self.0.split('/').count()));
        self.matches(start.as_os_str().as_encoded_bytes())
    }

    fn matches(&self, name: &[u8]) -> bool {
        match self.0.as_bytes() {
            [b'*', core @ .., b'*'] => name
                .windows(core.len())
                .any(|part| part.eq_ignore_ascii_case(core)),
            [b'*', end @ ..] => {
                name[name.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end)
            }
            [start @ .., b'*'] => name[..start.len().min(name.len())].eq_ignore_ascii_case(start),
            whole => name.eq_ignore_ascii_case(whole),
        }
    }
}

pub fn any_matches(patterns: &[Pattern], name: &[u8]) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}
