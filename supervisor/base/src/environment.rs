//! A set of environment variables: zapbox's own, or those that an agent will start with.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct Environment(pub Vec<(OsString, OsString)>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let found = self.0.iter().find(|(given, _)| given == name);
        found.map(|(_, value)| value.as_os_str())
    }

    pub fn non_empty(&self, name: &str) -> Option<&OsStr> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// A relative path counts as unset, as the XDG specification has it.
    pub fn absolute_path(&self, name: &str) -> Option<PathBuf> {
        (self.get(name).map(PathBuf::from)).filter(|path| path.is_absolute())
    }

    /// An empty `NO_COLOR` counts as unset, as that convention says.
    pub fn wants_colour(&self) -> bool {
        self.non_empty("NO_COLOR").is_none() && self.get("TERM").is_none_or(|name| name != "dumb")
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        self.0.retain(|(given, _)| *given != name);
        self.0.push((name, value.into()));
    }

    /// Wins over git's files, and keeps the settings that the variables hold already.
    pub fn add_git_setting(&mut self, key: &str, value: &str) {
        let count = self.get("GIT_CONFIG_COUNT").and_then(OsStr::to_str);
        let count: u16 = count.and_then(|count| count.parse().ok()).unwrap_or(0);
        self.set(format!("GIT_CONFIG_KEY_{count}"), key);
        self.set(format!("GIT_CONFIG_VALUE_{count}"), value);
        self.set("GIT_CONFIG_COUNT", (u32::from(count) + 1).to_string());
    }
}
