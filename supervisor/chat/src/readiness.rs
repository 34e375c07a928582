//! Whether an agent can be started from chat, and what would guard it. No process is started.

use std::ffi::OsStr;
use std::path::Path;

use zapbox_base::Shown;
use zapbox_base::{Context, NetworkMode};
use zapbox_config::Config;
use zapbox_config::agents::{AgentProfile, AgentProfiles};
use zapbox_config::login::Login;
use zapbox_sandbox::Kernel;
use zapbox_session::Error;
use zapbox_session::protection;
use zapbox_shim::search;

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
    Ok(profiles
        .entries
        .iter()
        .filter(|entry| !entry.agent.acp.is_empty())
        .map(readiness)
        .collect())
}

pub fn agent(context: &Context, name: &str) -> Result<Readiness, Error> {
    let mut agents = agents(context)?;
    match agents.iter().position(|known| known.agent == name) {
        Some(index) => Ok(agents.swap_remove(index)),
        None => {
            let known: Vec<String> = agents.into_iter().map(|known| known.agent).collect();
            Err(Error::NoChatAgent {
                name: Shown::text(name.as_ref()).to_string(),
                known: known.join(", "),
            })
        }
    }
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
        .is_some_and(|install| install.ends_with(program));
    let built_in = zapbox_agents::find(name);
    let mut missing = Vec::new();
    if let Some(variable) = built_in
        .and_then(|it| it.acp_program_variable())
        .filter(|_| is_adapter)
    {
        let named = context.env.non_empty(variable);
        missing.extend(absence(
            context,
            named.unwrap_or(name.as_ref()),
            agent.install.as_ref(),
        ));
    }
    missing.extend(absence(
        context,
        program.as_ref(),
        agent.acp_install.as_ref().or(agent.install.as_ref()),
    ));
    if !missing.is_empty() {
        return Some(missing.join(" "));
    }
    let login = agent.login.as_ref()?;
    // The agent's own command knows nothing of an override.
    let through_zapbox = entry
        .moved_dir()
        .map(|_| format!("zapbox auth login {name}"));
    let login = through_zapbox.as_ref().unwrap_or(login);
    let advice = match built_in.and_then(|it| it.login_advice()) {
        Some(advice) => advice.to_owned(),
        None => format!("In a terminal, run `{login}`."),
    };
    matches!(Login::of(entry, context), Ok(Login::None))
        .then(|| format!("{name} is not logged in. {advice}"))
}

pub fn is_installed(context: &Context, program: &OsStr) -> bool {
    if program.as_encoded_bytes().contains(&b'/') {
        Path::new(program).is_file()
    } else {
        search::programs(program, context.env.get("PATH"))
            .next()
            .is_some()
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
