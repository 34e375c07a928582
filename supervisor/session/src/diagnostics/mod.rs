//! What a session keeps in `sessions/ID/` for whoever has to find out why it misbehaved.

mod log;
mod trace;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use log::Log;
pub use trace::{start as trace_to, tracing_level};

const FOLDER: &str = "sessions";
/// Its time says when the folder was last pruned.
const PRUNED: &str = "sessions.pruned";
/// Pruning reads every session's folder, which is too slow for each session's end.
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

pub fn folder(state: &Path, session: &str) -> PathBuf {
    state.join(FOLDER).join(session)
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
