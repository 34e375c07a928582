//! How an agent is started when it is driven over ACP.

use std::path::{Path, PathBuf};

use serde_json::Value;
use zapbox_shim::search;

use crate::{Agent, Error, LaunchContext, Variable};

/// How to start an agent's ACP program, and its sessions.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// Variables to add to the session's environment, replacing any of the same name.
    pub env: Vec<Variable>,
    /// Whether the agent reports each of its commands and edits before it makes them.
    pub hooked: bool,
    /// The `_meta` of a request that makes, loads, resumes or forks a session.
    pub meta: Option<Value>,
    /// For `session/set_mode`, after each such request.
    pub mode: Option<&'static str>,
}

/// [`Agent::acp_start`], for the profile with this name.
pub fn start(profile: &str, context: &LaunchContext) -> Result<Start, Error> {
    crate::find(profile).map_or(Ok(Start::default()), |agent| agent.acp_start(context))
}

/// Whether an agent starts this program in mid-turn as a part of itself, and not as a command.
/// Were a cancel to end it, the next turn's first call would fail.
pub fn is_own_part(program: &Path) -> bool {
    crate::ALL.iter().any(|agent| agent.is_own_part(program))
}

/// The program that the user has named to the adapter, or else the one on their `PATH`.
pub fn users_program(agent: &dyn Agent, context: &LaunchContext) -> PathBuf {
    let named = agent
        .acp_program_variable()
        .and_then(|name| context.variable(name));
    let named = named.filter(|it| !it.is_empty()).map(PathBuf::from);
    let on_path = || search::programs(agent.name().as_ref(), context.variable("PATH")).next();
    named.or_else(on_path).unwrap_or(agent.name().into())
}
