//! The diagnostics that a session writes from its start.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde_json::json;
use zapbox_gate::Redactor;
use zapbox_profiles::Resolved;

use crate::diagnostics::{Log, folder, trace_to};
use crate::plan::Plan;

/// Sends what is traced from now on to the session's `gate.log`, which its first line makes.
pub fn trace_to_file(plan: &Plan, level: tracing::level_filters::LevelFilter) {
    let path = folder(&plan.context.folders.state, &plan.id).join("gate.log");
    let log = Mutex::new(Log::new(path));
    trace_to(level, &plan.context.clock, move |line| {
        log.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(line.as_bytes())
    });
}

/// Saves the agent's whole command line, with what zapbox added to it, and its profile.
pub fn save_launch(plan: &Plan, argv: &[OsString], redactor: &Redactor) {
    let launch = json!({
        "argv": redactor.command(argv),
        "profile": describe(&plan.profile),
    });
    let path = folder(&plan.context.folders.state, &plan.id).join("launch.json");
    let text = format!("{launch:#}\n");
    Log::new(path).add(zapbox_base::secrets::scrub(&text, &redactor.secrets).as_bytes());
}

/// Of the environment only the names, since any value may be a secret.
fn describe(profile: &Resolved) -> serde_json::Value {
    let paths = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|it| it.display().to_string()));
    json!({
        "agent": profile.agent.as_ref().map(|agent| &agent.name),
        "write": paths(&profile.write),
        "devices": paths(&profile.devices),
        "sockets": paths(&profile.sockets),
        "hidden": paths(&profile.secrets),
        "opened": paths(&profile.opened),
        "hosts": Vec::from_iter(profile.hosts.iter().map(ToString::to_string)),
        "variables": Vec::from_iter(profile.env.iter().map(|(name, _)| name.to_string_lossy())),
    })
}
