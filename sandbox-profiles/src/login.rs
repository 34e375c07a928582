//! A login of the agent's that stays outside the session: where it is kept, and where it goes.

use std::path::PathBuf;

use serde::Deserialize;
use zapbox_base::HostRule;

use crate::places::{Places, Template};

/// One `[[lent]]` table of a profile.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LentTable {
    keys: Vec<String>,
    #[serde(default, deserialize_with = "crate::profile::host_rules")]
    hosts: Vec<HostRule>,
    #[serde(default)]
    moved_by: Vec<String>,
    refresh: Option<String>,
    revoke: Option<String>,
    lock: Option<Template>,
}

#[derive(Clone, Debug, Default)]
pub struct Login {
    /// The variables that hold it, and the fields of the agent's files, such as `tokens.access_token`.
    pub keys: Vec<String>,
    pub hosts: Vec<HostRule>,
    /// The variables and the settings with which the owner gives it one more host.
    pub moved_by: Vec<String>,
    /// The URL at which its tokens are renewed.
    pub refresh: Option<String>,
    /// The URL to which a logout sends one.
    pub revoke: Option<String>,
    /// The folder that the agent makes while it renews them.
    pub lock: Option<PathBuf>,
}

impl LentTable {
    pub fn resolve(&self, places: &Places) -> Login {
        let lock = self.lock.as_ref().and_then(|it| places.current(it));
        Login {
            keys: self.keys.clone(),
            hosts: self.hosts.clone(),
            moved_by: self.moved_by.clone(),
            refresh: self.refresh.clone(),
            revoke: self.revoke.clone(),
            lock: lock.map(|it| places.resolve(&it)),
        }
    }
}

impl Login {
    pub fn has_key(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key == name)
    }
}
