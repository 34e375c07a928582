//! What a session would be held to, worked out without starting one.

use std::path::{Path, PathBuf};

use zapbox_base::Context;
use zapbox_guards::network::Mode;
use zapbox_sandbox::seatbelt::{self, Profile};
use zapbox_sandbox::{Boundary, Kernel};

use super::{protection, relays};
use crate::plan::Plan;
use crate::{Error, Options, Reporter, step};

/// A session is given its terminal when it starts, and this stands for it.
const SOME_PTY: &str = "/dev/ttys000";

pub struct Preview {
    pub agent: Option<String>,
    pub project: PathBuf,
    pub boundary: Boundary,
    pub network: Mode,
    /// The agent's own hosts and the owner's.
    pub hosts: Vec<String>,
    /// The ids of the path rules.
    pub path_rules: Vec<String>,
    /// Relative ones count in any folder.
    pub runs_later: Vec<PathBuf>,
    /// Only for macOS.
    pub seatbelt: Option<Profile>,
}

/// All that it makes is in the runtime folder, which is gone when it returns.
pub fn preview(
    context: &Context,
    options: &Options,
    for_macos: bool,
    report: Reporter,
) -> Result<Preview, Error> {
    let kernel = Kernel {
        seatbelt: for_macos,
        ..protection::kernel(&context.env)?
    };
    let mut plan = Plan::new(
        context,
        options,
        kernel,
        zapbox_store::new_id(),
        true,
        report,
    )?;
    relays::open(&mut plan).map_err(step("open the relays for git and gh"))?;
    plan.profile.notices.iter().for_each(|it| report(it));
    let policy = plan.policy();
    let (boundary, seatbelt) = if for_macos {
        let boundary = crate::plan::seatbelt::boundary(&plan, &policy);
        let profile = seatbelt::render(&boundary, Some(Path::new(SOME_PTY)))?;
        (boundary, Some(profile))
    } else {
        (plan.boundary(None), None)
    };
    let (network, allowed) = plan.network.settings();
    let hosts = (plan.profile.hosts.iter().chain(allowed)).filter(|_| network == Mode::Ask);
    let tables = (plan.profile.runs_later.guarded.iter()).filter(|it| !(for_macos && it.rewritten));
    let runs_later = tables.flat_map(|table| {
        let names = table.names.iter().map(PathBuf::from);
        names.chain(table.places.iter().cloned())
    });
    Ok(Preview {
        agent: plan.profile.agent.as_ref().map(|agent| agent.name.clone()),
        project: plan.project.clone(),
        boundary,
        network,
        hosts: hosts.map(ToString::to_string).collect(),
        path_rules: (policy.path_rules().into_iter().map(|rule| rule.id)).collect(),
        runs_later: [".git/hooks", ".git/config", ".zapbox.toml"]
            .map(PathBuf::from)
            .into_iter()
            .chain(runs_later)
            .collect(),
        seatbelt,
    })
}
