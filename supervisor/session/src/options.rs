//! What the owner asks of one session.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use zapbox_base::{HostRule, NetworkMode};
use zapbox_store::{ForgetAlso, Store};

#[derive(Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub project: Option<PathBuf>,
    pub profile: Option<String>,
    pub probe_timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub max_time: Option<Duration>,
    pub direct_files: bool,
    pub direct_reads: bool,
    pub asks_all: bool,
    pub approve: Vec<String>,
    pub fail_on_deny: bool,
    pub allow_write: Vec<PathBuf>,
    pub allow_read: Vec<PathBuf>,
    pub env: Vec<String>,
    pub net: Option<NetworkMode>,
    pub allow_host: Vec<HostRule>,
    pub allow_socket: Vec<PathBuf>,
    pub require_full: bool,
    pub no_sandbox: bool,
    pub quiet: bool,
    /// The agent gets its first prompt later, over ACP.
    pub awaits_prompt: bool,
    /// The id that the session which calls this agent has chosen for it.
    pub called_as: Option<String>,
    /// Puts a question to the owner before the session starts. It returns `None` with no terminal.
    pub confirm: Option<fn(&str) -> Option<bool>>,
    pub chat: ChatTables,
}

/// What a session needs from the chat's tables, which only the chat's crate reads and writes.
#[derive(Clone, Copy)]
pub struct ChatTables {
    /// Whether a chat can answer probes.
    pub is_linked: fn(&Store) -> bool,
    pub forget: ForgetAlso,
}

/// As if there were no chat.
impl Default for ChatTables {
    fn default() -> ChatTables {
        ChatTables {
            is_linked: |_| false,
            forget: |_, _, _| Ok(()),
        }
    }
}
