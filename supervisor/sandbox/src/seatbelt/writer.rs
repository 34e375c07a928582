//! Collects a profile's rules, and keeps paths out of their text.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use super::Profile;
use crate::Error;

#[derive(Default)]
pub struct Writer {
    text: String,
    parameters: Vec<(String, std::ffi::OsString)>,
    /// How many parameters of each kind there are.
    counts: HashMap<&'static str, usize>,
}

impl Writer {
    pub fn fixed(&mut self, rules: &'static str) {
        self.text.push_str(rules);
    }

    /// Any one of `filters` is enough. With none there is no rule, since it would match everything.
    pub fn rule(&mut self, why: &'static str, head: &str, filters: &[String]) {
        if !filters.is_empty() {
            let filters = filters.join("\n  ");
            self.text += &format!("\n; {why}\n({head}\n  {filters})\n");
        }
    }

    /// The expression that stands for `value`.
    pub fn parameter(&mut self, kind: &'static str, value: &OsStr) -> Result<String, Error> {
        // What Seatbelt makes of either is unknown, and a denial that matches nothing is silent.
        let problem = match value.to_str() {
            None => Some("is not UTF-8"),
            Some(text) if text.contains(char::is_control) => Some("holds a control character"),
            Some(_) => None,
        };
        if let Some(problem) = problem {
            let name = value.to_owned();
            return Err(Error::Unnameable { name, problem });
        }
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        let name = format!("{kind}_{count}");
        let expression = format!("(param \"{name}\")");
        self.parameters.push((name, value.to_owned()));
        Ok(expression)
    }

    /// A parameter for each path.
    pub fn paths(
        &mut self,
        kind: &'static str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<String>, Error> {
        (paths.into_iter())
            .map(|path| self.parameter(kind, path.as_ref().as_os_str()))
            .collect()
    }

    pub fn finish(self) -> Profile {
        Profile {
            text: self.text,
            parameters: self.parameters,
        }
    }
}

/// `(filter ARGUMENT)` for each argument.
pub fn each(filter: &str, arguments: &[String]) -> Vec<String> {
    let apply = |argument| format!("({filter} {argument})");
    arguments.iter().map(apply).collect()
}

/// Matches what `filter` does and none of `exceptions` does.
pub fn unless(filter: String, exceptions: &[String]) -> String {
    if exceptions.is_empty() {
        return filter;
    }
    let exceptions = each("require-not", exceptions).join("\n    ");
    format!("(require-all {filter}\n    {exceptions})")
}
