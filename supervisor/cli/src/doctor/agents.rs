//! Each agent's version, folder, login and adapter.

use std::thread;

use zapbox_base::{Context, Shown};
use zapbox_chat::readiness::is_installed;
use zapbox_config::Config;
use zapbox_config::agents::{AgentProfile, AgentProfiles};
use zapbox_config::login::Login;
use zapbox_sandbox::Kernel;

use super::version::VersionQuery;
use super::{Check, files};
use crate::Error;
use crate::writable_places::WritablePlaces;

pub fn checks(
    context: &Context,
    config: &Config,
    writable: Result<Option<WritablePlaces>, Error>,
    kernel: Kernel,
) -> Vec<Check> {
    let loaded = AgentProfiles::load(context, &config.agent_dirs)
        .map_err(Error::from)
        .and_then(|profiles| Ok((VersionQuery::new(&profiles, writable?, kernel)?, profiles)));
    let (versions, profiles) = match loaded {
        Ok(loaded) => loaded,
        Err(error) => {
            let fix = files::command(
                "\"${EDITOR:-vi}\"",
                &context.folders.config.join("profiles"),
            );
            return vec![Check::problem("profiles", error, &fix)];
        }
    };
    let mut checks = Vec::new();
    for name in config.agent_dirs.keys() {
        if let Err(error) = profiles.check_override(name, config) {
            let name = Shown::text(name.as_ref());
            let fix = format!("zapbox agent clear-dir {name}");
            checks.push(Check::problem(
                format!("agent.{name}.override"),
                error,
                &fix,
            ));
        }
    }
    // All at once, since each takes a while to say its version.
    thread::scope(|scope| {
        let (versions, entries) = (&versions, profiles.entries.iter());
        let asked = entries.map(|entry| scope.spawn(move || of_agent(entry, versions, context)));
        for thread in Vec::from_iter(asked) {
            checks.extend(
                thread
                    .join()
                    .unwrap_or_else(|it| std::panic::resume_unwind(it)),
            );
        }
    });
    checks
}

fn of_agent(entry: &AgentProfile, versions: &VersionQuery, context: &Context) -> Vec<Check> {
    let agent = &entry.agent;
    let shown = Shown::text(agent.name.as_ref());
    let name = format!("agent.{shown}");
    // A profile may describe an agent that only the chat can drive.
    let only_acp = agent
        .acp
        .first()
        .filter(|it| agent.install.is_none() && is_installed(context, it.as_ref()));
    let Some(program) = entry.program().or(only_acp.map(Into::into)) else {
        return vec![Check::note(name, "not installed", agent.install.as_deref())];
    };
    let place = Shown::text(program.as_os_str());
    let mut checks = vec![match versions.version(entry, &program) {
        Ok(version) => Check::ok(&name, format!("{version}, at {place}")),
        Err(why) => Check::note(
            &name,
            format!("at {place}; its version is unknown: {why}"),
            None,
        ),
    }];
    checks.extend((entry.describe_dir()).map(|dir| Check::ok(format!("{name}.dir"), dir)));

    let part = format!("{name}.login");
    checks.push(match Login::of(entry, context) {
        Ok(login @ (Login::Token(_) | Login::Own)) => Check::ok(part, login.describe()),
        Ok(login) => Check::note(
            part,
            login.describe(),
            Some(&format!("zapbox auth login {shown}")),
        ),
        Err(error) => Check::problem(part, error, &format!("zapbox auth logout {shown}")),
    });

    if let Some(adapter) = agent.acp.first() {
        let (part, shown) = (format!("{name}.adapter"), Shown::text(adapter.as_ref()));
        checks.push(if is_installed(context, adapter.as_ref()) {
            Check::ok(part, format!("the chat can drive it, through {shown}"))
        } else {
            let detail = format!("{shown} is not installed, which only the chat needs");
            Check::note(part, detail, agent.acp_install.as_deref())
        });
    }
    checks
}
