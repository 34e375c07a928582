//! The other agents that a session may call, and how their sessions are started.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use zapbox_guards::CallableAgents;
use zapbox_shim::search;

use super::Plan;
use crate::Options;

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
    let here = plan.context.cwd.as_deref().unwrap_or(Path::new("/"));
    let path = |path: &PathBuf| here.join(plan.context.folders.expand(path));
    let time = |time: Duration| format!("{}ms", time.as_millis());
    let net = options.net.map(|mode| format!("{mode:?}"));
    let flags = [
        flag("project", [&plan.project]),
        flag("allow-write", options.allow_write.iter().map(path)),
        flag("allow-write", [plan.runtime.temp()]),
        flag("allow-read", options.allow_read.iter().map(path)),
        flag("allow-socket", options.allow_socket.iter().map(path)),
        flag(
            "allow-host",
            options.allow_host.iter().map(|it| it.to_string()),
        ),
        flag("net", net),
        flag("env", &options.env),
        flag("approve", &options.approve),
        flag("files", options.direct_files.then_some("direct")),
        flag("reads", options.direct_reads.then_some("direct")),
        flag("probe-timeout", probe_timeout.map(time)),
        flag("grace", grace.map(time)),
    ];
    CallableAgents::new(
        plan.callable.clone(),
        plan.zapbox.file.clone(),
        flags.concat(),
    )
}

fn flag(name: &str, values: impl IntoIterator<Item: AsRef<OsStr>>) -> Vec<OsString> {
    let start = OsString::from(format!("--{name}="));
    let joined = |value: &OsStr| OsString::from_iter([&*start, value]);
    values.into_iter().map(|it| joined(it.as_ref())).collect()
}
