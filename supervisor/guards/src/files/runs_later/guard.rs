//! How a guarded file is judged.

use std::path::Path;
use std::sync::Arc;

use zapbox_base::Shown;

use super::settings::{self, Format};
use super::{Unreadable, git_settings};

#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    /// Completes "This changes ...".
    pub what: Arc<str>,
    pub reading: Reading,
    /// Whether it can be a tracked file, which git may check out.
    pub is_trackable: bool,
}

/// Which part of a file's content matters.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Whole,
    /// As `Whole`, but git never runs a `*.sample`.
    Hook,
    Keys(Arc<[String]>, Format),
    GitConfig {
        /// It is that of a repository in the agent's own state, where agents keep snapshots of the project.
        is_agents: bool,
    },
    /// It tells git where a repository's hooks and configuration are.
    Pointer,
}

impl Guard {
    pub fn new(what: &str, reading: Reading) -> Guard {
        Guard {
            what: what.into(),
            reading,
            is_trackable: false,
        }
    }

    pub fn hook() -> Guard {
        Guard::new("a git hook", Reading::Hook)
    }

    pub fn git_config() -> Guard {
        Guard::git_config_of(false)
    }

    pub fn git_config_of(is_agents: bool) -> Guard {
        Guard::new("git's configuration", Reading::GitConfig { is_agents })
    }

    pub fn pointer() -> Guard {
        let what = "where git looks for hooks and configuration";
        Guard::new(what, Reading::Pointer)
    }

    /// The concern, when no more is known than that the file changes.
    pub fn concern(&self) -> String {
        format!("changes {}", Shown::text(self.what.as_ref().as_ref()))
    }

    /// Values are never shown, since they can hold a token and these words go to a chat.
    pub fn compare(&self, path: &Path, old: Option<&[u8]>, new: &[u8]) -> Option<String> {
        let added = match &self.reading {
            _ if old == Some(new) => return None,
            // Emptied, it runs nothing.
            Reading::Whole | Reading::Hook if new.is_empty() && old.is_some() => return None,
            Reading::Whole | Reading::Hook | Reading::Pointer => return Some(self.concern()),
            Reading::Keys(keys, format) => {
                settings::added(keys, *format, old.unwrap_or_default(), new)
            }
            Reading::GitConfig { is_agents } => {
                git_settings::added(path, old.unwrap_or_default(), new, *is_agents)
            }
        };
        let what = Shown::text(self.what.as_ref().as_ref());
        match added {
            Ok(key) => key.map(|key| match key.strip_prefix('-') {
                Some(key) => format!("changes or removes {} in {what}", Shown::text(key.as_ref())),
                None => format!("sets {} in {what}", Shown::text(key.as_ref())),
            }),
            Err(Unreadable) => Some(format!("changes {what} to something zapbox cannot read")),
        }
    }
}
