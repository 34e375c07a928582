//! Whether an agent can be started from chat, and what would guard it. No process is started.

use std::ffi::OsStr;
use std::path::Path;

use zapbox_base::{Context, NetworkMode, Shown};
use zapbox_config::Config;
use zapbox_config::agents::{AgentProfile, AgentProfiles};
use zapbox_config::login::Login;
use zapbox_sandbox::Kernel;
use zapbox_session::{Error, protection};
use zapbox_shim::search;

use crate::page::shown;

#[derive(Debug)]
pub struct Readiness {
    pub agent: String,
    /// Why it cannot start, and the command that fixes that.
    pub problem: Option<String>,
    /// What is enforced for it, in one line.
    pub protection: String,
}

/// Every agent whose profile has an `acp` command, by name.
pub fn agents(context: &Context) -> Result<Vec<Readiness>, Error> {
    let kernel = protection::kernel(&context.env)?;
    let config = Config::load(context)?;
    let open_network = config.network.mode == NetworkMode::Open;
    let profiles = AgentProfiles::load(context, &config.agent_dirs)?;
    let readiness = |entry: &AgentProfile| Readiness {
        problem: problem(entry, context, kernel),
        protection: protection(&entry.agent.name, kernel, open_network),
        agent: entry.agent.name.clone(),
    };
    let with_acp = profiles
        .entries
        .iter()
        .filter(|entry| !entry.agent.acp.is_empty());
    Ok(with_acp.map(readiness).collect())
}

pub fn agent(context: &Context, name: &str) -> Result<Readiness, Error> {
    let agents = agents(context)?;
    let known = Vec::from_iter(agents.iter().map(|it| &*it.agent)).join(", ");
    let found = agents.into_iter().find(|it| it.agent == name);
    let name = shown(name);
    found.ok_or(Error::NoChatAgent { name, known })
}

fn problem(entry: &AgentProfile, context: &Context, kernel: Kernel) -> Option<String> {
    let agent = &entry.agent;
    let name = &agent.name;
    if !kernel.confines() {
        return Some(zapbox_sandbox::Error::NoLandlock.to_string());
    }
    let program = agent.acp.first()?;
    // A program that the user chose in place of the usual adapter may need nothing else.
    let is_adapter = agent
        .acp_install
        .as_ref()
        .is_some_and(|it| it.ends_with(program));
    let built_in = zapbox_agents::find(name);
    let variable = built_in.and_then(|it| it.acp_program_variable());
    let mut missing = Vec::new();
    if let Some(variable) = variable.filter(|_| is_adapter) {
        let driven = context.env.non_empty(variable).unwrap_or(name.as_ref());
        missing.extend(absence(context, driven, agent.install.as_ref()));
    }
    let install = agent.acp_install.as_ref().or(agent.install.as_ref());
    missing.extend(absence(context, program.as_ref(), install));
    if !missing.is_empty() {
        return Some(missing.join(" "));
    }
    let login = agent.login.as_ref()?;
    let advice = match entry.moved_dir() {
        // The agent's own command knows nothing of an override.
        Some(_) => format!("In a terminal, run `zapbox auth login {name}`."),
        None => format!("In a terminal, run `{login}`."),
    };
    matches!(Login::of(entry, context), Ok(Login::None))
        .then(|| format!("{name} is not logged in. {advice}"))
}

pub fn is_installed(context: &Context, program: &OsStr) -> bool {
    let mut on_path = search::programs(program, context.env.get("PATH"));
    match program.as_encoded_bytes().contains(&b'/') {
        true => Path::new(program).is_file(),
        false => on_path.next().is_some(),
    }
}

fn absence(context: &Context, program: &OsStr, install: Option<&String>) -> Option<String> {
    let is_there = is_installed(context, program);
    let program = Shown::text(program);
    (!is_there).then(|| match install {
        Some(install) => format!("{program} is not installed. Run `{install}`."),
        None => format!("{program} is not installed, or not on the PATH of `zapbox serve`."),
    })
}

fn protection(agent: &str, kernel: Kernel, open_network: bool) -> String {
    if !kernel.confines() {
        return "none".to_owned();
    }
    let sight = match zapbox_agents::find(agent) {
        Some(agent) if agent.has_hook_over_acp() => "hook",
        _ => "permission requests",
    };
    match &kernel.gaps(true, open_network)[..] {
        [] => format!("sandbox, gate, network, undo and {sight}"),
        gaps => format!(
            "sandbox, gate and {sight}; not enforced here: {}",
            gaps.join("; ")
        ),
    }
}
