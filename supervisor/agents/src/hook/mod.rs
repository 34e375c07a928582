//! An agent's hook: what the agent sends before each tool call, and what it takes for an answer.

mod own_rules;
mod patch;
mod payload;
mod reply;
mod tools;

use std::env;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

pub use payload::{Action, Call, Event, read_prompt};
pub use reply::Decision;

use crate::Error;

/// Names the agent that `zapbox run` gave a hook, so that an installed one does not ask as well.
pub const INJECTED_VARIABLE: &str = "ZAPBOX_HOOKED";

/// An agent runs the tool when its hook times out, so the limit is near the longest that a
/// JavaScript timer takes: 23 days.
pub(crate) const TIMEOUT_SECONDS: u32 = 2_000_000;

/// The hook refuses after this long, which is before the agent would give up on it.
pub const PATIENCE: Duration = Duration::from_secs(TIMEOUT_SECONDS as u64 - 3600);

/// Agents run the tool after a hook that crashed or is missing. Only status 2 with a reason stops them.
const OR_REFUSE: &str =
    "|| { echo 'zapbox: refused, because its hook failed; tell the user' >&2; exit 2; }";

/// Ends the command for a turn. An agent adds a hook's output to the prompt, and drops the prompt at status 2.
const TURN_ARGUMENTS: &str = "hook turn >/dev/null 2>&1 || true";

/// An agent whose hook zapbox speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Agent, Error> {
        [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::Opencode]
            .into_iter()
            .find(|agent| agent.name().eq_ignore_ascii_case(name))
            .ok_or(Error::UnknownAgent)
    }
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
            Agent::Gemini => "gemini",
            Agent::Opencode => "opencode",
        }
    }

    /// Where the agent keeps the user's settings, spelled as the agent spells it.
    pub fn folder(self, home: &Path) -> PathBuf {
        let moved = |name| {
            let folder = env::var_os(name).filter(|folder| !folder.is_empty())?;
            Some(Path::new(&folder).canonicalize().unwrap_or(folder.into()))
        };
        let or_home = |name, below| moved(name).unwrap_or_else(|| home.join(below));
        match self {
            Agent::Claude => or_home("CLAUDE_CONFIG_DIR", ".claude"),
            Agent::Codex => or_home("CODEX_HOME", ".codex"),
            Agent::Gemini => or_home("GEMINI_CLI_HOME", "").join(".gemini"),
            Agent::Opencode => or_home("XDG_CONFIG_HOME", ".config").join("opencode"),
        }
    }

    /// The shell command that `hook install` saves.
    pub(crate) fn installed_command(self, zapbox: &Path) -> Result<String, Error> {
        self.command(zapbox, "")
    }

    /// The shell command that `run` has the agent call before each tool.
    pub(crate) fn injected_command(self, zapbox: &Path) -> Result<String, Error> {
        Ok(format!(
            "{INJECTED_VARIABLE}= {}",
            self.command(zapbox, "")?
        ))
    }

    /// The shell command that `run` has the agent call in place of its own prompt.
    pub(crate) fn request_command(self, zapbox: &Path, silence: Silence) -> Result<String, Error> {
        self.command(zapbox, &format!(" --silence {}", silence.name()))
    }

    /// Whether `command` is what `hook install` saves, for a zapbox at any path.
    pub(crate) fn is_installed_command(self, command: &str) -> bool {
        command.ends_with(&format!("' hook run {} {OR_REFUSE}", self.name()))
            || command.ends_with(&format!("' {TURN_ARGUMENTS}"))
    }

    fn command(self, zapbox: &Path, options: &str) -> Result<String, Error> {
        let program = quoted(path_text(zapbox)?);
        Ok(format!(
            "{program} hook run {}{options} {OR_REFUSE}",
            self.name()
        ))
    }
}

/// Which of the agent's own permission requests are granted without a probe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Silence {
    /// None, because the settings for this run have rules that ask.
    #[default]
    None,
    /// Those for tools whose effects zapbox confines.
    Confined,
    /// All, because the user turned the agent's approvals off.
    All,
}

impl FromStr for Silence {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Silence, Self::Err> {
        [Silence::None, Silence::Confined, Silence::All]
            .into_iter()
            .find(|silence| silence.name() == name)
            .ok_or("use none, confined or all")
    }
}

impl Silence {
    fn name(self) -> &'static str {
        match self {
            Silence::None => "none",
            Silence::Confined => "confined",
            Silence::All => "all",
        }
    }

    /// Whether this request needs no question beyond those that zapbox's own rules ask.
    pub fn covers(self, call: &Call) -> bool {
        let tool_is_covered = match self {
            Silence::None => false,
            Silence::Confined => call.is_confined(),
            Silence::All => true,
        };
        tool_is_covered && !own_rules::may_have_asked(call)
    }
}

/// The shell command that an agent calls when it is given a prompt.
pub(crate) fn turn_command(zapbox: &Path) -> Result<String, Error> {
    Ok(format!("{} {TURN_ARGUMENTS}", quoted(path_text(zapbox)?)))
}

/// One word of a shell command.
pub(crate) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Settings are JSON or TOML, which hold only text.
pub(crate) fn path_text(path: &Path) -> Result<&str, Error> {
    path.to_str().ok_or_else(|| Error::NotText(path.to_owned()))
}
