//! The hosts that ordinary work needs, and that therefore raise no question.

mod cache;
mod managers;
mod query;
mod registries;

use zapbox_base::WritableFolders;
use zapbox_guards::network::KnownHosts;
use zapbox_policy::Policy;
use zapbox_sandbox::Kernel;

use crate::plan::Plan;
use registries::Registries;

pub use query::ProgramQuery;

/// No package manager is asked yet.
pub fn default_hosts(plan: &Plan, policy: &Policy, kernel: Kernel) -> KnownHosts {
    let profile = &plan.profile;
    let registries = Registries {
        env: plan.context.env.clone(),
        clock: plan.context.clock.clone(),
        home: plan.context.folders.home.clone(),
        folder: plan.context.folders.state.join("registries"),
        writable: WritableFolders::following(&policy.places().writable)
            .with_shared_temp(Some(&plan.context.folders.home)),
        kernel,
    };
    KnownHosts {
        agents: plan.agents_hosts(true),
        models: plan.agents_hosts(false),
        telemetry: profile.telemetry.clone(),
        registries: Box::new(move || registries.hosts()),
    }
}
