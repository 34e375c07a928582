//! Each agent's version, folder, login and adapter.

use std::panic::resume_unwind;
use std::thread;

use zapbox_base::Context;
use zapbox_chat::readiness::is_installed;
use zapbox_config::agents::{AgentProfile, AgentProfiles};
use zapbox_config::login::Login;
use zapbox_config::{Config, nearest};
use zapbox_sandbox::Kernel;

use super::Check;
use super::version::VersionQuery;
use crate::Error;
use crate::out::shown;
use crate::writable_places::WritablePlaces;

pub fn checks(
    context: &Context,
    config: &Config,
    writable: Option<Result<WritablePlaces, Error>>,
    kernel: Kernel,
) -> Result<Vec<Check>, Error> {
    let profiles = AgentProfiles::load(context, &config.agent_dirs)?;
    let versions = VersionQuery {
        context,
        kernel,
        writable: writable.transpose()?,
        secrets: profiles.survey(None)?.secrets,
    };
    let mut checks = Vec::from_iter(chat_agent(config, &profiles));
    for name in config.agent_dirs.keys() {
        if let Err(error) = profiles.check_override(name, config) {
            let fix = format!("zapbox agent clear-dir {}", shown(name));
            let name = format!("agent.{}.override", shown(name));
            checks.push(Check::problem(name, error, &fix));
        }
    }
    // All at once, since each takes a while to say its version.
    thread::scope(|scope| {
        let (versions, entries) = (&versions, profiles.entries.iter());
        let asked = entries.map(|entry| scope.spawn(move || of_agent(entry, versions, context)));
        for thread in Vec::from_iter(asked) {
            checks.extend(thread.join().unwrap_or_else(|it| resume_unwind(it)));
        }
    });
    Ok(checks)
}

/// A problem if `chat.agent` names no agent that `/start` can drive.
fn chat_agent(config: &Config, profiles: &AgentProfiles) -> Option<Check> {
    let given = config.chat.agent.as_deref()?;
    let agents = profiles.entries.iter().map(|entry| &entry.agent);
    let names = Vec::from_iter(
        agents
            .filter(|it| !it.acp.is_empty())
            .map(|it| it.name.as_str()),
    );
    if names.contains(&given) {
        return None;
    }
    let letters = given.to_lowercase().replace([' ', '-', '_'], "");
    let meant = (names.iter().copied().find(|name| letters.contains(name)))
        .or_else(|| nearest(given, names.iter().map(|name| (*name, *name))));
    let detail = format!(
        "\"{}\" is no agent's name, so /start fails; choose from: {}",
        shown(given),
        shown(names.join(", "))
    );
    let fix = meant.map_or("zapbox config edit".into(), |name| {
        format!("zapbox config set chat.agent {}", shown(name))
    });
    Some(Check::problem("chat.agent", detail, &fix))
}

fn of_agent(entry: &AgentProfile, versions: &VersionQuery, context: &Context) -> Vec<Check> {
    let agent = &entry.agent;
    let name = format!("agent.{}", shown(&agent.name));
    let adapter = agent.acp.first();
    let has_adapter = adapter.is_some_and(|it| is_installed(context, it.as_ref()));
    // A profile may describe an agent that only the chat can drive.
    let only_acp = adapter.filter(|_| agent.install.is_none() && has_adapter);
    let Some(program) = entry.program().or(only_acp.map(Into::into)) else {
        return vec![Check::note(name, "not installed", agent.install.as_deref())];
    };
    let place = shown(&program);
    let mut checks = vec![match versions.version(entry, &program) {
        Ok(version) => Check::ok(&name, format!("{version}, at {place}")),
        Err(why) => {
            let detail = format!("at {place}; its version is unknown: {why}");
            Check::note(&name, detail, None)
        }
    }];
    checks.extend((entry.describe_dir()).map(|dir| Check::ok(format!("{name}.dir"), dir)));

    let part = format!("{name}.login");
    let auth = |verb| format!("zapbox auth {verb} {}", shown(&agent.name));
    checks.push(match Login::of(entry, context) {
        Ok(login @ (Login::Token(_) | Login::Own)) => Check::ok(part, login.describe()),
        Ok(login) => Check::note(part, login.describe(), Some(&auth("login"))),
        Err(error) => Check::problem(part, error, &auth("logout")),
    });

    if let Some(adapter) = adapter.map(shown) {
        let part = format!("{name}.adapter");
        checks.push(if has_adapter {
            Check::ok(part, format!("the chat can drive it, through {adapter}"))
        } else {
            let detail = format!("{adapter} is not installed, which only the chat needs");
            Check::note(part, detail, agent.acp_install.as_deref())
        });
    }
    checks
}
