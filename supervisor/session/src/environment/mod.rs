//! The variables that the agent starts with.

pub mod binary;
pub mod gh;
pub mod git_helpers;
pub mod lending;
pub mod proxy;
pub mod shims;

use std::ffi::{OsStr, OsString};

pub struct Environment(pub Vec<(OsString, OsString)>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_os_str())
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        let name = name.into();
        self.0.retain(|(known, _)| *known != name);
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
