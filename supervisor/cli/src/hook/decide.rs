//! Decides a tool call for an agent's hook: by the gate inside a session, by the policy alone outside.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use zapbox_agents::hook::{
    ANSWER_TIMEOUT, Action, Call, Decision, Event, INJECTED_VARIABLE, Silence,
};
use zapbox_agents::shown_input;
use zapbox_policy::{ToolCall, ToolKind, Verdict};
use zapbox_session::StandalonePolicy;
use zapbox_shim::GATE_VARIABLE;
use zapbox_shim::wire::{GateRequest, Message, Reply};

use crate::{Error, step};

/// In bytes. The gate keeps far less, but must see the whole of a key to scrub it.
const SENT_OF_PROMPT: usize = 64 << 10;
/// After this long the prompt goes on, with or without its checkpoint.
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(30);

/// An error is a refusal too.
pub fn decide(call: &Call, silence: Silence) -> Result<Decision, Error> {
    let gate = env::var_os(GATE_VARIABLE).map(PathBuf::from);
    let injected = env::var_os(INJECTED_VARIABLE).is_some_and(|agent| agent == call.agent.name());
    match (call.event, gate) {
        (Event::BeforeTool, None) => by_policy(call),
        // The injected hook clears that variable, so this is an installed one running beside it.
        (Event::BeforeTool, Some(_)) if injected => Ok(Decision::Pass),
        (Event::BeforeTool, Some(gate)) => by_gate(call, &gate),
        // With no sandbox to stand in for it, the agent's own prompt stays.
        (Event::PermissionRequest, None) => Ok(Decision::Pass),
        (Event::PermissionRequest, Some(_)) if call.is_for_the_user() => Ok(Decision::Pass),
        (Event::PermissionRequest, Some(_)) if silence.covers(call) => Ok(Decision::Grant),
        (Event::PermissionRequest, Some(gate)) => by_gate(call, &gate),
    }
}

/// Has the session's gate make a checkpoint, and waits for it. Outside a session there is no journal.
pub fn begin_turn(prompt: &str) -> io::Result<()> {
    let Some(gate) = env::var_os(GATE_VARIABLE) else {
        return Ok(());
    };
    let start = &prompt[..prompt.floor_char_boundary(SENT_OF_PROMPT)];
    let request = GateRequest::Turn(start.into());
    ask(gate.as_ref(), &request, CHECKPOINT_TIMEOUT).map(drop)
}

fn by_policy(call: &Call) -> Result<Decision, Error> {
    let (context, agent) = (crate::context()?, call.agent.name());
    let standalone = StandalonePolicy::for_agent(&context, agent, &call.start, &call.cwd)?;
    let mut decision = Decision::Pass;
    for action in &call.actions {
        let judgement = match action {
            Action::Script(text) => standalone.judge_script(text),
            Action::Tool(kind) => standalone.judge_tool(&ToolCall {
                name: call.tool.clone(),
                kind: kind.clone(),
                cwd: call.cwd.clone(),
            }),
        };
        let Some(ruling) = judgement.strictest() else {
            continue;
        };
        let why = format!("({}): {}", ruling.rule, ruling.reason);
        match ruling.verdict {
            Verdict::Allow => {}
            Verdict::Ask => decision = Decision::Ask(format!("zapbox {why}")),
            Verdict::Deny => return Ok(Decision::Deny(format!("zapbox: refused {why}"))),
        }
    }
    Ok(decision)
}

fn by_gate(call: &Call, gate: &Path) -> Result<Decision, Error> {
    for action in &call.actions {
        let refusal = ask(gate, &request(call, action), ANSWER_TIMEOUT)
            .map_err(step("reach the gate, so the session may have ended"))?;
        if let Some(reason) = refusal {
            return Ok(Decision::Deny(reason));
        }
    }
    Ok(Decision::Grant)
}

/// Waits for the gate, and returns its reason if it refuses.
fn ask(gate: &Path, request: &GateRequest, timeout: Duration) -> io::Result<Option<String>> {
    let mut gate = UnixStream::connect(gate)?;
    gate.set_read_timeout(Some(timeout))?;
    gate.set_write_timeout(Some(timeout))?;
    request.send(&mut gate)?;
    let mut reason = "zapbox: refused".to_owned();
    loop {
        match Reply::receive(&mut gate)? {
            Reply::Run => return Ok(None),
            Reply::Refuse => return Ok(Some(reason)),
            Reply::Say(line) => reason = line,
            Reply::LookUp(_) => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

fn request(call: &Call, action: &Action) -> GateRequest {
    let (cwd, ask) = (
        call.cwd.clone().into(),
        call.event == Event::PermissionRequest,
    );
    let listed = |paths: &[PathBuf]| paths.iter().map(OsString::from).collect();
    let tool = match action {
        Action::Tool(tool) => tool,
        Action::Script(text) => {
            // The shell that runs the script sets these afresh.
            let env = env::vars_os().filter(|(name, _)| name != "PWD" && name != "OLDPWD");
            return GateRequest::Script {
                text: text.into(),
                cwd,
                env: env.collect(),
                ask,
            };
        }
    };
    let (kind, subjects) = match tool {
        ToolKind::Read(paths) => ("read", listed(paths)),
        ToolKind::Edit(paths) => ("edit", listed(paths)),
        ToolKind::Fetch(url) => ("fetch", vec![url.into()]),
        ToolKind::Inert => ("inert", Vec::new()),
        ToolKind::Other => ("other", Vec::new()),
    };
    let input = shown_input(tool, &call.input);
    GateRequest::Tool {
        name: call.tool.clone(),
        kind: kind.to_owned(),
        subjects,
        input,
        cwd,
        ask,
    }
}

/// Becomes the session's own version of zapbox, with the same arguments, unless this is it or there
/// is no session. For hooks saved by `hook install`, which name the installed file.
pub fn exec_sessions_binary() -> io::Result<()> {
    let Some(gate) = env::var_os(GATE_VARIABLE) else {
        return Ok(());
    };
    let sessions = zapbox_session::binary_of_session(gate.as_ref());
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let own = env::current_exe().ok().and_then(|own| identity(&own));
    match identity(&sessions) {
        Some(other) if Some(other) != own => {
            Err(Command::new(sessions).args(env::args_os().skip(1)).exec())
        }
        _ => Ok(()),
    }
}
