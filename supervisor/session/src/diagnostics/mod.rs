//! What a session keeps in `sessions/ID/` for whoever has to find out why it misbehaved.

mod log;
mod trace;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use serde_json::json;
use zapbox_gate::Redactor;
use zapbox_profiles::Resolved;

pub use log::Log;
pub use trace::{start as trace_to, tracing_level};

use crate::plan::Plan;

const FOLDER: &str = "sessions";
/// Its time says when the folder was last pruned.
const PRUNED: &str = "sessions.pruned";
/// Pruning reads every session's folder, which is too slow for each session's end.
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

pub fn folder(state: &Path, session: &str) -> PathBuf {
    state.join(FOLDER).join(session)
}

/// Sends what is traced from now on to the session's `gate.log`, which its first line makes.
pub fn trace_to_file(plan: &Plan, level: tracing::level_filters::LevelFilter) {
    let path = folder(&plan.context.folders.state, &plan.id).join("gate.log");
    let log = Mutex::new(Log::new(path));
    trace::start(level, &plan.context.clock, move |line| {
        log.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(line.as_bytes())
    });
}

/// Keeps the agent's whole command line, with what zapbox added to it, and its profile.
pub fn keep_launch(plan: &Plan, argv: &[OsString], redactor: &Redactor) {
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

/// Removes the diagnostics of sessions that have added nothing to them for `keep`.
pub fn prune(state: &Path, keep: Duration, now: SystemTime) {
    let age = |path: &Path| {
        now.duration_since(path.metadata().ok()?.modified().ok()?)
            .ok()
    };
    let marker = state.join(PRUNED);
    if age(&marker).is_some_and(|age| age < keep.min(PRUNE_EVERY)) {
        return;
    }
    let _ = log::open(&marker).and_then(|marker: File| marker.set_modified(now));
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_old = |path: &Path| age(path).is_some_and(|age| age > keep);
    for session in entries(&state.join(FOLDER)).map(|entry| entry.path()) {
        if is_old(&session) && entries(&session).all(|log| is_old(&log.path())) {
            let _ = fs::remove_dir_all(session);
        }
    }
}
