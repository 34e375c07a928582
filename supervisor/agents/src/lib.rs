//! What each agent needs to work inside zapbox.
//!
//! Nothing here is a protection: the sandbox and the gate hold whatever flags an agent gets.
//! These flags make the agent usable behind them, and its hook explains a refusal early. Only
//! [`install`] changes the user's settings.

#![forbid(unsafe_code)]

pub mod acp;
mod arguments;
mod claude;
mod codex;
mod endpoints;
mod error;
pub mod hook;
pub mod install;
mod opencode;
#[cfg(test)]
mod testing;
mod timeout;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use endpoints::endpoints;
pub use error::Error;

/// How to start an agent.
#[derive(Debug, PartialEq, Eq)]
pub struct Launch {
    /// All that follows the program's name.
    pub args: Vec<OsString>,
    /// Variables to add to the session's environment, replacing any of the same name.
    pub env: Vec<(OsString, OsString)>,
    /// Whether the agent was given a hook that reports its every tool call.
    pub hooked: bool,
}

impl Launch {
    fn new(
        args: Vec<OsString>,
        mut env: Vec<(OsString, OsString)>,
        hooked: Option<hook::Agent>,
    ) -> Launch {
        env.extend(hooked.map(|agent| (hook::INJECTED_VARIABLE.into(), agent.name().into())));
        Launch {
            args,
            env,
            hooked: hooked.is_some(),
        }
    }
}

/// The session that an agent is about to start in.
pub struct Setting<'a> {
    /// Whether zapbox confines the session. If not, the agent keeps its own sandbox and prompts.
    pub sandboxed: bool,
    pub probe_timeout: Duration,
    /// The running program, which the agent calls as its hook.
    pub zapbox: &'a Path,
    /// Whether `env` holds a token from `zapbox auth login`.
    pub has_token: bool,
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// A private folder that the session can read but not write.
    pub runtime: &'a Path,
    pub env: &'a [(OsString, OsString)],
}

impl Setting<'_> {
    fn variable(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.env.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    fn folder(&self, variable: &str, default: &str) -> PathBuf {
        let home = Path::new(self.variable("HOME").unwrap_or("/".as_ref()));
        match self.variable(variable).filter(|value| !value.is_empty()) {
            Some(folder) => self.cwd.join(folder),
            None => home.join(default),
        }
    }
}

/// Merges what the agent with this profile name needs into the user's own `args`.
/// An agent that needs nothing, or an unknown one, gets them unchanged.
pub fn launch(agent: &str, args: &[OsString], setting: &Setting) -> Result<Launch, Error> {
    let env = match agent {
        "codex" => return codex::launch(args, setting),
        "claude" => return claude::launch(args, setting),
        // The variable outranks both Gemini's `--sandbox` flag and its settings.
        "gemini" if setting.sandboxed => vec![("GEMINI_SANDBOX".into(), "false".into())],
        "opencode" => opencode::variables(setting)?,
        _ => Vec::new(),
    };
    Ok(Launch::new(args.to_vec(), env, None))
}

#[cfg(test)]
mod tests {
    use crate::testing::{Session, words};

    #[test]
    fn other_agents_keep_their_arguments() {
        for agent in ["gemini", "opencode", "aider"] {
            let launch = Session::new().launch(agent, &["--bg", "-s", "x"]).unwrap();
            assert_eq!(words(&launch), ["--bg", "-s", "x"]);
        }
    }

    #[test]
    fn gemini_keeps_its_own_sandbox_only_when_zapbox_has_none() {
        let confined = Session::new().launch("gemini", &[]).unwrap();
        assert_eq!(confined.env, [("GEMINI_SANDBOX".into(), "false".into())]);
        assert_eq!(Session::unconfined().launch("gemini", &[]).unwrap().env, []);
    }
}
