//! What each agent needs when it is driven over ACP: zapbox's hook where one can be added, no
//! sandbox of its own, and the user's own program in place of the older one in its adapter.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zapbox_shim::search;

use crate::hook::{Agent, INJECTED_VARIABLE, path_text, quoted};
use crate::install::opencode::injected_plugin;
use crate::opencode::{self, config_with_plugin};
use crate::{Error, Setting, claude, codex, timeout};

/// How to start an agent's ACP program, and its sessions.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// These follow the profile's `acp` words.
    pub args: Vec<OsString>,
    /// Variables to add to the session's environment, replacing any of the same name.
    pub env: Vec<(OsString, OsString)>,
    /// Whether the agent reports each of its commands and edits before it makes them.
    pub hooked: bool,
    /// The `_meta` of a request that makes, loads, resumes or forks a session.
    pub meta: Option<Value>,
    /// For `session/set_mode`, after each such request.
    pub mode: Option<&'static str>,
}

/// What the agent with this profile name needs. An unknown one needs nothing.
pub fn start(agent: &str, setting: &Setting) -> Result<Start, Error> {
    match agent {
        "codex" => codex(setting),
        "claude" => claude(setting),
        "gemini" => Ok(gemini()),
        "opencode" => opencode(setting),
        _ => Ok(Start::default()),
    }
}

/// The variable that tells this agent's adapter which program to drive.
pub fn program_variable(agent: &str) -> Option<&'static str> {
    match agent {
        "codex" => Some("CODEX_PATH"),
        "claude" => Some("CLAUDE_CODE_EXECUTABLE"),
        _ => None,
    }
}

/// Whether an agent starts this program in mid-turn as a part of itself, and not as a command.
/// Were a cancel to end it, the next turn's first call would fail.
pub fn is_own_part(program: &Path) -> bool {
    program.ends_with("codex-code-mode-host")
}

/// The program that the user has named to the adapter, or else the one on their `PATH`.
fn own_program(agent: &str, setting: &Setting) -> PathBuf {
    let named = program_variable(agent).and_then(|name| setting.variable(name));
    let on_path = || search::programs(agent.as_ref(), setting.variable("PATH")).next();
    let named = named.filter(|program| !program.is_empty());
    named
        .map(PathBuf::from)
        .or_else(on_path)
        .unwrap_or_else(|| agent.into())
}

/// The adapter takes no arguments for Codex, so they go into a script that it starts in its place.
fn codex(setting: &Setting) -> Result<Start, Error> {
    let mut script = format!(
        "#!/bin/sh\nexec {}",
        quoted(path_text(&own_program("codex", setting))?)
    );
    for word in codex::behind_adapter(setting)? {
        script += &format!(" {}", quoted(path_text(word.as_ref())?));
    }
    let mut env = Vec::new();
    if setting.has_token {
        // The adapter uses a key only when told to log in with it, and Codex would then save a copy.
        env.push((
            "DEFAULT_AUTH_REQUEST".into(),
            json!({"methodId": "api-key"}).to_string().into(),
        ));
        script += " -c cli_auth_credentials_store=ephemeral";
    }
    let script = save(setting, "codex", &(script + " \"$@\"\n"))?;
    env.extend([
        ("CODEX_PATH".into(), script.into()),
        ("INITIAL_AGENT_MODE".into(), codex::ADAPTER_MODE.into()),
        mark(Agent::Codex),
    ]);
    Ok(Start {
        env,
        hooked: true,
        mode: Some(codex::ADAPTER_MODE),
        ..Start::default()
    })
}

fn claude(setting: &Setting) -> Result<Start, Error> {
    let (settings, mut launch) = claude::behind_adapter(setting)?;
    launch.env.extend([
        (
            "CLAUDE_CODE_EXECUTABLE".into(),
            own_program("claude", setting).into(),
        ),
        // Each suggestion is a request to the model, and a chat has nowhere to show it.
        (
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION".into(),
            "false".into(),
        ),
    ]);
    Ok(Start {
        env: launch.env,
        hooked: launch.hooked,
        meta: Some(json!({"claudeCode": {"options": {"settings": path_text(&settings)?}}})),
        // The adapter's default has a second model judge each command.
        mode: Some("acceptEdits"),
        ..Start::default()
    })
}

/// Gemini CLI takes no hook for one run. In its default mode it asks permission for each command
/// and edit, which serves as well.
fn gemini() -> Start {
    Start {
        env: vec![("GEMINI_SANDBOX".into(), "false".into())],
        hooked: true,
        mode: Some("default"),
        ..Start::default()
    }
}

fn opencode(setting: &Setting) -> Result<Start, Error> {
    let mut config = config_with_plugin(setting, &injected_plugin(setting.zapbox)?)?;
    if config["experimental"].is_null() || config["experimental"].is_object() {
        // Otherwise a refused permission ends the turn without a word.
        config["experimental"]["continue_loop_on_deny"] = true.into();
    }
    Ok(Start {
        env: vec![
            (opencode::CONFIG.into(), config.to_string().into()),
            timeout::OPENCODE.lengthened(setting),
            mark(Agent::Opencode),
        ],
        hooked: true,
        ..Start::default()
    })
}

/// Has an installed hook stand back for the one that was added.
fn mark(agent: Agent) -> (OsString, OsString) {
    (INJECTED_VARIABLE.into(), agent.name().into())
}

/// Writes a program where the session can run it but not change it.
fn save(setting: &Setting, name: &str, text: &str) -> Result<PathBuf, Error> {
    let path = setting.runtime.join(name);
    let write = |path: &Path| {
        fs::write(path, text)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))
    };
    match write(&path) {
        Ok(()) => Ok(path),
        Err(cause) => Err(Error::Write { path, cause }),
    }
}
