//! The other agents that a session may call, and how their sessions are started.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use zapbox_guards::CallableAgents;
use zapbox_shim::search;

use super::Plan;
use crate::Options;
use crate::options::{flag, time_flag};

/// Those of `names` that are on `path`.
pub fn installed(names: &[String], path: Option<&OsStr>) -> Vec<(String, PathBuf)> {
    let find = |name: &String| Some((name.clone(), search::programs(name.as_ref(), path).next()?));
    names.iter().filter_map(find).collect()
}

/// A called agent gets what the owner gave this session, and may write its temp folder.
pub fn callable(
    plan: &Plan,
    options: &Options,
    probe_timeout: Option<Duration>,
    grace: Option<Duration>,
) -> CallableAgents {
    let flags = [
        flag("project", [&plan.project]),
        options.boundary_flags(&plan.context),
        flag("allow-write", [plan.runtime.temp()]),
        time_flag("probe-timeout", probe_timeout),
        time_flag("grace", grace),
    ];
    CallableAgents::new(
        plan.callable.clone(),
        plan.zapbox.file.clone(),
        flags.concat(),
    )
}
