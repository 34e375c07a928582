//! Patterns over paths.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Places, RuleError, wildcard};

/// `*` and `?` stay within one name, and `**` is any number of names.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Glob {
    start: Start,
    /// With their wildcards.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    Root,
    Home,
    /// Any depth of the project, outside build output.
    Project,
}

impl TryFrom<String> for Glob {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Glob, RuleError> {
        let (start, rest) = match text.split_once('/').unwrap_or((&text, "")) {
            ("", _) if text.is_empty() => return Err(RuleError::Empty),
            ("", rest) => (Start::Root, rest),
            ("~" | "$HOME" | "${HOME}", rest) => (Start::Home, rest),
            (first, _) if first.starts_with(['~', '$']) => return Err(RuleError::PathStart),
            _ => (Start::Project, text.as_str()),
        };
        if rest.contains('{') && rest.contains(',') {
            return Err(RuleError::Braces);
        }
        let mut names: Vec<&str> = rest.split('/').collect();
        names.retain(|name| !["", "."].contains(name));
        if names.contains(&"..") {
            return Err(RuleError::Parent);
        }
        if start == Start::Project {
            // They say "at any depth" again, and would reach into build output.
            let repeats = names.iter().take_while(|name| **name == "**").count();
            names.drain(..repeats);
        }
        // A folder that is named stands for all that it holds.
        if !names.last().is_some_and(wildcard::is_wild) {
            names.push("**");
        }
        let names = names.into_iter().map(String::from).collect();
        Ok(Glob { start, names })
    }
}

/// A rule that guards paths against change, for a sandbox that must be told them beforehand.
#[derive(Debug)]
pub struct PathRule {
    pub id: String,
    /// `None` is any depth of the project, outside build output.
    pub start: Option<PathBuf>,
    /// With their wildcards.
    pub names: Vec<String>,
}

impl Glob {
    pub fn as_rule(&self, id: String, places: &Places) -> PathRule {
        let start = match self.start {
            Start::Root => Some("/".into()),
            Start::Home => Some(places.home.clone()),
            Start::Project => None,
        };
        let names = self.names.clone();
        PathRule { id, start, names }
    }

    /// A quick no for most paths: each that it covers holds its last name without a wildcard.
    pub fn may_cover(&self, path: &Path) -> bool {
        let plain = self.names.iter().rfind(|name| !wildcard::is_wild(name));
        let mut names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
        plain.is_none_or(|plain| names.any(|name| name == plain.as_bytes()))
    }

    /// Whether the pattern takes this absolute path.
    pub fn covers(&self, path: &Path, places: &Places) -> bool {
        if !self.may_cover(path) {
            return false;
        }
        let rest = match self.start {
            Start::Root => path.strip_prefix("/").ok(),
            Start::Home => path.strip_prefix(&places.home).ok(),
            Start::Project => places.within_project(path),
        };
        rest.is_some_and(|rest| self.takes(rest, places))
    }

    /// The same for a path whose start is unknown, and so may lie in the project.
    pub fn covers_end(&self, path: &Path, places: &Places) -> bool {
        self.start == Start::Project && self.takes(path, places)
    }

    fn takes(&self, rest: &Path, places: &Places) -> bool {
        let depth = rest
            .iter()
            .take_while(|it| !places.is_generated(it))
            .count();
        let may_skip =
            |matched, index| self.start == Start::Project && matched == 0 && index < depth;
        let pattern = Vec::from_iter(self.names.iter().map(wildcard::piece));
        wildcard::takes(
            &pattern,
            rest,
            |it, name| wildcard::fits(it, name),
            may_skip,
        )
    }
}
