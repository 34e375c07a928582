//! The hosts that ordinary work needs, and that therefore raise no question.

mod cache;
mod managers;
mod query;
mod registries;

use zapbox_base::HostRule;
use zapbox_base::WritableFolders;
use zapbox_guards::network::KnownHosts;
use zapbox_sandbox::Kernel;

use crate::Options;
use crate::plan::Plan;
pub use query::ProgramQuery;
use registries::Registries;

/// The agent's model and login hosts, and those that its settings name.
pub fn agents_hosts(plan: &Plan, options: &Options) -> Vec<HostRule> {
    let profile = &plan.profile;
    let mut agents = profile.hosts.clone();
    if let Some(agent) = profile.agent.as_ref().filter(|_| !plan.network.is_open()) {
        let setting = plan.setting(options, &profile.env);
        let urls =
            zapbox_agents::endpoints(&agent.name, &profile.endpoints, &options.args, &setting);
        agents.extend(urls.iter().filter_map(|url| HostRule::for_url(url)));
    }
    agents
}

/// Reads the agent's settings, if there is an agent. No package manager is asked yet.
pub fn default_hosts(plan: &Plan, options: &Options, kernel: Kernel) -> KnownHosts {
    let profile = &plan.profile;
    let registries = Registries {
        env: plan.context.env.clone(),
        clock: plan.context.clock.clone(),
        home: plan.context.folders.home.clone(),
        folder: plan.context.folders.state.join("registries"),
        writable: WritableFolders::new(profile.write.clone())
            .with_shared_temp(Some(&plan.context.folders.home)),
        kernel,
    };
    KnownHosts {
        agents: agents_hosts(plan, options),
        telemetry: profile.telemetry.clone(),
        registries: Box::new(move || registries.hosts()),
    }
}
