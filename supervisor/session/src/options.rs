//! What the owner asks of one session.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use zapbox_base::{HostRule, NetworkMode};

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
}
