//! What each agent needs to work inside zapbox: one trait, and a folder for each agent.
//!
//! Nothing here is a protection: the sandbox and the gate hold whatever flags an agent gets.
//! These flags make the agent usable behind them, and its hook explains a refusal early. Only
//! [`install`] changes the user's settings.

#![forbid(unsafe_code)]

pub mod acp;
mod arguments;
mod context;
mod endpoints;
mod error;
mod files;
pub mod hook;
pub mod install;
mod json;
pub mod keyring;
mod shown_input;
#[cfg(test)]
mod testing;
mod timeout;

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use arguments::added_folders;
pub use context::{LaunchContext, UserEnv};
pub use endpoints::{Endpoint, endpoints};
pub use error::Error;
pub use shown_input::shown_input;

const ALL: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
];

/// What zapbox knows of an agent beyond its sandbox profile. An agent that has only a profile
/// runs too, with its arguments unchanged and no hook.
pub trait Agent: Sync {
    /// The name of its program and of its profile.
    fn name(&self) -> &'static str;

    /// Where it keeps the user's settings, spelled as the agent spells it.
    fn folder(&self, user: &UserEnv) -> PathBuf;

    /// Merges what it needs in a session into the user's own `args`.
    fn launch(&self, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error>;

    /// The URLs of the models and MCP servers in its settings and in `args`. `variables` are those
    /// that its profile says hold one.
    fn endpoints(
        &self,
        variables: &[String],
        args: &[OsString],
        context: &LaunchContext,
    ) -> Vec<Endpoint>;

    /// Whether a shell stays between the agent and each command, so that a child with none is its own.
    fn keeps_shell_for_commands(&self) -> bool {
        false
    }

    /// Whether it starts `program` in mid-turn as a part of itself, and not as a command.
    fn is_own_part(&self, _program: &Path) -> bool {
        false
    }

    // Its login.

    /// Whether there is any sign of a login, or `None` if signs tell nothing. `moved` is its folder,
    /// if the owner has overridden that.
    ///
    /// A login may be in a keychain or belong to another provider. So only the absence of every
    /// sign counts, and in doubt the agent is started and speaks for itself.
    fn has_login(&self, user: &UserEnv, moved: Option<&Path>) -> Option<bool>;

    /// Where it would look for a login that no session can read, in order. Empty if it has another.
    /// `folder` is its real one, resolved.
    fn keyring_logins(
        &self,
        _folder: &Path,
        _owner: &UserEnv,
        _args: &[OsString],
        _context: &LaunchContext,
    ) -> Vec<keyring::KeyringLogin> {
        Vec::new()
    }

    /// The owner's setting by which it gets its key from a command, which then runs in the session.
    fn key_command(&self, _args: &[OsString], _context: &LaunchContext) -> Option<&'static str> {
        None
    }

    // Its hook.

    /// What a call of the tool with this name and these arguments does.
    fn tool(&self, name: &str, input: &Value) -> hook::Tool;

    /// The tool's name in a hook's payload.
    fn tool_name(&self, payload: &Value) -> Option<String> {
        payload["tool_name"].as_str().map(str::to_owned)
    }

    /// Where it was started, if it tells its hook.
    fn start_folder(&self, _user: &UserEnv) -> Option<PathBuf> {
        None
    }

    /// The hook's reply that stops a tool.
    fn deny_reply(&self, reason: &str) -> Value {
        json!({"decision": "deny", "reason": reason})
    }

    /// The hook's reply that has the agent ask its user, if there is one.
    fn ask_reply(&self, _reason: &str) -> Option<Value> {
        None
    }

    /// Whether a rule that the user gave the agent itself may have caused this permission request.
    ///
    /// A request does not say what caused it. Where such a rule may have, the request becomes a
    /// probe, so that zapbox never answers a question that the user wanted.
    fn may_have_asked(&self, _call: &hook::Call) -> bool {
        true
    }

    /// The file in its folder that `zapbox hook install` edits.
    fn hook_file(&self) -> &'static dyn install::HookFile;

    // ACP.

    /// How to start its ACP program: with zapbox's hook where one can be added, with no sandbox of
    /// its own, and with the user's own program in place of the older one in its adapter.
    fn acp_start(&self, context: &LaunchContext) -> Result<acp::Start, Error>;

    /// The variable that tells its adapter which program to drive.
    fn acp_program_variable(&self) -> Option<&'static str> {
        None
    }

    /// Whether zapbox's hook sees its calls over ACP. If not, only its permission requests do.
    fn has_hook_over_acp(&self) -> bool {
        true
    }

    /// Reads a permission request that the common reading would get wrong.
    fn acp_permission(
        &self,
        _tool_call: &Value,
        _cwd: &Path,
        _user: &UserEnv,
    ) -> Option<acp::Permission> {
        None
    }
}

/// The agent whose profile has this name.
pub fn find(profile: &str) -> Option<&'static dyn Agent> {
    ALL.iter().copied().find(|agent| agent.name() == profile)
}

/// The agent that the user has named, in any case.
pub fn parse(name: &str) -> Result<&'static dyn Agent, Error> {
    find(&name.to_ascii_lowercase()).ok_or_else(|| Error::UnknownAgent {
        known: names("and"),
    })
}

/// Every agent's name, as in `a, b or c`.
pub fn names(conjunction: &str) -> String {
    let mut names = Vec::from_iter(ALL.iter().map(|agent| agent.name()));
    let last = names.pop().unwrap_or_default();
    format!("{} {conjunction} {last}", names.join(", "))
}

/// How to start an agent.
#[derive(Debug, PartialEq, Eq)]
pub struct Launch {
    /// All that follows the program's name.
    pub args: Vec<OsString>,
    /// To add to the session's environment, replacing any of the same name.
    pub env: Vec<Variable>,
    /// Whether the agent was given a hook that reports its every tool call.
    pub hooked: bool,
}

/// A name and its value.
type Variable = (OsString, OsString);

fn variable(name: &str, value: impl Into<OsString>) -> Variable {
    (name.into(), value.into())
}

impl Launch {
    fn unhooked(args: &[OsString], env: Vec<Variable>) -> Launch {
        Launch {
            args: args.to_vec(),
            env,
            hooked: false,
        }
    }
}

/// [`Agent::launch`], for the profile with this name.
pub fn launch(profile: &str, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
    match find(profile) {
        Some(agent) => agent.launch(args, context),
        None => Ok(Launch::unhooked(args, Vec::new())),
    }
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
