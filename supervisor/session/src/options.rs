//! What the owner asks of one session.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use zapbox_base::{Context, HostRule, NetworkMode, Opening, OpeningKind};
use zapbox_config::Config;
use zapbox_store::{ForgetAlso, Store};

#[derive(Clone, Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub project: Option<PathBuf>,
    /// The name of the worktree to work in. An empty one is yet to be chosen.
    pub worktree: Option<String>,
    pub profile: Option<String>,
    pub probe_timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub max_time: Option<Duration>,
    pub max_tokens: Option<u64>,
    /// `--login inside`.
    pub login_inside: bool,
    /// `--login lent` was given, which comes before the configuration.
    pub login_lent: bool,
    /// Each name of a key, with a host that it is lent to.
    pub lend: Vec<(String, HostRule)>,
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
    pub allow_listen: bool,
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

impl Options {
    /// Adds the flag. Its target must be of its kind.
    pub fn open(&mut self, opening: &Opening) {
        let text = opening.target.to_string_lossy().into_owned();
        match opening.kind {
            OpeningKind::Read => self.allow_read.push(opening.path().into()),
            OpeningKind::Write => self.allow_write.push(opening.path().into()),
            OpeningKind::Socket => self.allow_socket.push(opening.path().into()),
            OpeningKind::Host => self.allow_host.extend(HostRule::parse(&text)),
            OpeningKind::Env => self.env.push(text),
        }
    }

    /// Whether the agent's login is left in the session: by the flag, else by the configuration.
    pub fn leaves_login_inside(&self, config: &Config) -> bool {
        self.login_inside || (config.login_inside && !self.login_lent)
    }

    /// The flags that say what a session may do, in a form that means the same in any folder.
    pub(crate) fn boundary_flags(&self, context: &Context) -> Vec<OsString> {
        let path = |path: &PathBuf| context.absolute(path).unwrap_or(path.clone());
        let net = self.net.map(|mode| format!("{mode:?}").to_lowercase());
        let hosts = self.allow_host.iter().map(HostRule::to_string);
        let loans = self.lend.iter().map(|(name, to)| format!("{name}={to}"));
        [
            flag("allow-write", self.allow_write.iter().map(path)),
            flag("allow-read", self.allow_read.iter().map(path)),
            flag("allow-socket", self.allow_socket.iter().map(path)),
            flag("allow-host", hosts),
            switch("allow-listen", self.allow_listen),
            flag("net", net),
            flag("env", &self.env),
            flag("login", self.login_inside.then_some("inside")),
            flag("login", self.login_lent.then_some("lent")),
            flag("lend", loans),
            flag("max-tokens", self.max_tokens.map(|it| it.to_string())),
            flag("approve", &self.approve),
            flag("files", self.direct_files.then_some("direct")),
            flag("reads", self.direct_reads.then_some("direct")),
        ]
        .concat()
    }
}

pub(crate) fn flag(name: &str, values: impl IntoIterator<Item: AsRef<OsStr>>) -> Vec<OsString> {
    let start = OsString::from(format!("--{name}="));
    let joined = |value: &OsStr| OsString::from_iter([&*start, value]);
    values.into_iter().map(|it| joined(it.as_ref())).collect()
}

pub(crate) fn time_flag(name: &str, time: Option<Duration>) -> Vec<OsString> {
    flag(name, time.map(|time| format!("{}ms", time.as_millis())))
}

pub(crate) fn switch(name: &str, is_on: bool) -> Vec<OsString> {
    Vec::from_iter(is_on.then(|| format!("--{name}").into()))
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
