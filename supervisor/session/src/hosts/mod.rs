//! The hosts that ordinary work needs, and that therefore raise no question.

mod cache;
mod logins;
mod managers;
mod owner;
mod query;
mod registries;

use zapbox_base::WritableFolders;
use zapbox_guards::network::KnownHosts;
use zapbox_policy::Policy;
use zapbox_sandbox::Kernel;

use crate::plan::Plan;
use registries::Registries;

pub(crate) use logins::{NPMRCS, unquoted};
pub(crate) use managers::PIP_FILES;
pub(crate) use owner::Owner;
pub use query::ProgramQuery;

pub fn owner(plan: &Plan, policy: &Policy) -> Owner {
    let home = &plan.context.folders.home;
    Owner {
        home: home.clone(),
        env: plan.context.env.clone(),
        writable: WritableFolders::following(&policy.places().writable)
            .with_shared_temp(Some(home)),
    }
}

/// No package manager is asked yet, and no file is read.
pub fn default_hosts(plan: &Plan, policy: &Policy, kernel: Kernel) -> KnownHosts {
    KnownHosts {
        agents: plan.agents_hosts(true),
        models: plan.agents_hosts(false),
        without_tls: plan.hosts_without_tls(),
        telemetry: plan.profile.telemetry.clone(),
        registries: Box::new(Registries {
            owner: owner(plan, policy),
            project: plan.project.clone(),
            clock: plan.context.clock.clone(),
            folder: plan.context.folders.state.join("registries"),
            kernel,
            answers: Default::default(),
        }),
    }
}
