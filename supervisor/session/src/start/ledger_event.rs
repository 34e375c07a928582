//! What the ledger says of a session's start: what ran, what held it, and under which policy.

use std::ffi::OsString;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use zapbox_gate::Redactor;
use zapbox_policy::Policy;
use zapbox_sandbox::{Kernel, Protection};
use zapbox_store::Event;

use crate::Options;
use crate::plan::Plan;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BOUNDARY: &str = "boundary";

/// The ledger's names for them, which never change.
const PROTECTIONS: [(Protection, &str); 8] = [
    (Protection::ExecGate, "exec-gate"),
    (Protection::Files, "file-broker"),
    (Protection::Network, "network"),
    (Protection::Truncate, "truncate"),
    (Protection::Signals, "signals"),
    (Protection::AbstractSockets, "abstract-sockets"),
    (Protection::NamedSockets, "named-sockets"),
    (Protection::Terminals, "terminals"),
];

pub fn start_event(
    agent: &str,
    plan: &Plan,
    options: &Options,
    kernel: Kernel,
    policy: &Policy,
    redactor: &Redactor,
) -> Event {
    let gaps = kernel.missing(!options.direct_files, false);
    let holds = |protection| match protection {
        Protection::ExecGate => kernel.gives(protection),
        _ if options.no_sandbox => false,
        Protection::Network if plan.network.is_open() => false,
        _ => !gaps.contains(&protection),
    };
    let states = PROTECTIONS.map(|(protection, name)| (name, holds(protection)));
    let named = |wanted: bool| {
        let all = [(BOUNDARY, !options.no_sandbox)].into_iter().chain(states);
        let chosen = all.filter(|(_, holds)| *holds == wanted);
        chosen.map(|(name, _)| name.to_owned()).collect()
    };
    let argv: Vec<OsString> = [&options.program]
        .into_iter()
        .chain(&options.args)
        .cloned()
        .collect();
    Event::Start {
        agent: redactor.text(agent),
        project: redactor.path(&plan.project),
        argv: redactor.command(&argv),
        protections: named(true),
        missing: named(false),
        policy: policy_hash(plan, policy),
        posture: if options.asks_all { "yes" } else { "no" }.to_owned(),
        version: VERSION.to_owned(),
    }
}

/// Equal for two sessions with the same rules, boundary and network. The version stands for the
/// built-in rules, and what lies in the session's own runtime folder is left out.
fn policy_hash(plan: &Plan, policy: &Policy) -> String {
    let places = policy.places();
    let mut hash = Sha256::new();
    let paths = [
        &places.writable.to_vec(),
        &places.secrets,
        &places.opened,
        &plan.profile.sockets,
    ];
    let is_lasting = |path: &&PathBuf| !path.starts_with(&plan.runtime.folder);
    for list in paths {
        for path in list.iter().filter(is_lasting) {
            hash.update(path.as_os_str().as_encoded_bytes());
            hash.update([0]);
        }
        hash.update([0]);
    }
    let rules = (
        VERSION,
        policy.user_rules(),
        policy.bundles(),
        &plan.approved,
    );
    let network = (plan.network.settings(), &plan.profile.hosts);
    hash.update(format!(
        "{rules:?}{network:?}{:?}",
        places.build_output.as_slice()
    ));
    hex::encode(hash.finalize())
}
