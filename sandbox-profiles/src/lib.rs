//! What a session may write, what is hidden from it, and what its environment is.
//!
//! The answers come from TOML profiles: `base` and `toolchains` for every
//! session, and one more for its agent. [`resolve`] runs at every start, so it
//! spawns nothing and scans no large folder.

#![forbid(unsafe_code)]

mod agent_dir;
mod boundary;
mod cache;
mod catalog;
mod environment;
mod error;
mod pattern;
mod places;
mod profile;
mod project;
mod runs_later;
mod secrets;
mod survey;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use zapbox_base::{BuildOutputNames, HostRule};

pub use crate::agent_dir::{AgentDir, Overrides, Source, agent_dir};
use crate::cache::Cache;
use crate::catalog::Catalog;
pub use crate::catalog::{agents, secret_locators};
use crate::environment::Environment;
pub use crate::error::Error;
use crate::places::Places;
pub use crate::project::{find_project, project_around};
pub use crate::runs_later::{Guarded, RunsLaterPaths};
use crate::secrets::Secrets;
pub use crate::survey::{Survey, survey};
use crate::tools::Tools;

/// What the user asked for, and where zapbox keeps its own things.
pub struct SessionSpec<'a> {
    /// The program to run. Its file name picks the agent's profile.
    pub command: &'a OsStr,
    /// `--profile`, which overrides that choice.
    pub profile: Option<&'a str>,
    pub home: &'a Path,
    /// From [`find_project`].
    pub project: &'a Path,
    pub projects_root: Option<&'a Path>,
    /// zapbox's configuration folder. The user's profiles are in its `profiles/`.
    pub config: &'a Path,
    pub state: &'a Path,
    /// `$XDG_CACHE_HOME/zapbox`.
    pub cache: &'a Path,
    /// Readable in the session, never writable.
    pub runtime: &'a Path,
    /// The session's `TMPDIR`, which must exist.
    pub temp: &'a Path,
    pub allow_read: &'a [PathBuf],
    pub allow_write: &'a [PathBuf],
    /// Variables that reach the session exactly as they are.
    pub allow_env: &'a [String],
    pub agent_dirs: &'a Overrides,
    /// The user's environment.
    pub env: &'a [(OsString, OsString)],
}

/// The agent that a profile describes.
#[derive(Debug)]
pub struct Agent {
    pub name: String,
    /// How to get it.
    pub install: Option<String>,
    /// Put first when sandboxed, so that a profile can turn off its agent's own sandbox.
    pub args: Vec<String>,
    /// The command that logs in.
    pub login: Option<String>,
    /// The program and arguments that make it speak ACP. Empty if it cannot.
    pub acp: Vec<String>,
    /// How to get that program, if it is not the agent itself.
    pub acp_install: Option<String>,
    /// The variable that takes a stored token, and those for tokens that start in a certain way.
    pub token: Option<String>,
    pub token_prefixes: BTreeMap<String, String>,
}

impl Agent {
    /// The longest prefix decides.
    pub fn token_variable(&self, token: &str) -> Option<&str> {
        let mut prefixes = self.token_prefixes.iter();
        let by_prefix = prefixes.rfind(|(prefix, _)| token.starts_with(*prefix));
        by_prefix
            .map(|(_, variable)| variable)
            .or(self.token.as_ref())
            .map(String::as_str)
    }
}

/// One session's profiles, applied to this machine.
#[derive(Debug)]
pub struct Resolved {
    pub agent: Option<Agent>,
    /// Existing, resolved folders and files that the session may read and write.
    pub write: Vec<PathBuf>,
    /// Those of `write` that are the agent's own state.
    pub state: Vec<PathBuf>,
    /// The project's folder for tool caches, also in `write`.
    pub cache: PathBuf,
    /// The part of `/dev` that is open, without ptys.
    pub devices: Vec<PathBuf>,
    /// Outside sockets that every session needs.
    pub sockets: Vec<PathBuf>,
    /// Outside sockets that look up hosts, for a session whose network is open.
    pub resolvers: Vec<PathBuf>,
    /// Resolved, present or absent. zapbox's configuration and state are not listed.
    pub secrets: Vec<PathBuf>,
    /// Readable although at or below a secret.
    pub opened: Vec<PathBuf>,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
    /// The secrets in the user's environment, whether or not the session is given them.
    pub secret_values: Vec<String>,
    pub build_output: BuildOutputNames,
    pub runs_later: RunsLaterPaths,
    /// A refused change whose path starts with one of these, even in mid-name, is expected.
    pub quiet: Vec<PathBuf>,
    /// The agent's model and login hosts.
    pub hosts: Vec<HostRule>,
    /// Hosts that the agent dials for its own sake, and works without.
    pub telemetry: Vec<HostRule>,
    /// Variables whose value is the URL of the agent's model.
    pub endpoints: Vec<String>,
    /// Lines for the user to read at start.
    pub notices: Vec<String>,
}

/// Applies the profiles, refusing an unsafe boundary. Makes the project's cache
/// folder, the copies of the user's settings and any absent agent state.
pub fn resolve(spec: &SessionSpec) -> Result<Resolved, Error> {
    apply(spec, None)
}

/// The same boundary, for a session that will not start. Makes files only in `scratch`.
pub fn rehearse(spec: &SessionSpec, scratch: &Path) -> Result<Resolved, Error> {
    apply(spec, Some(scratch))
}

fn apply(spec: &SessionSpec, scratch: Option<&Path>) -> Result<Resolved, Error> {
    let catalog = Catalog::load(spec.config, spec.command, spec.profile)?;
    let profile = &catalog.session;
    let moved = agent_dir::assignments(&catalog, spec.agent_dirs);
    let variables = [&moved, spec.env].concat();
    let places = Places::new(spec.home, &variables, &profile.places);
    let mut notices = Vec::new();

    let mut secrets = Secrets::find(&catalog, &places);
    let mut env = Environment::filter(spec, profile, &mut notices);
    let cache_root = places.resolve(spec.cache);
    let filled = Cache::open(scratch.unwrap_or(&cache_root), spec.project)?;
    let cache = filled.moved_to(&cache_root);
    env.redirect(profile, &places, cache.path());
    env.impose(moved);
    env.set("TMPDIR", spec.temp);
    // The user's own is not writable, and pnpm keeps its locks there or in /tmp.
    env.set("XDG_RUNTIME_DIR", spec.temp);

    // A tool's settings may turn out to hold a token, so they are read before
    // the boundary is checked against the secrets.
    Tools {
        spec,
        places: &places,
        cache: &filled,
        secrets: &mut secrets,
        env: &mut env,
        notices: &mut notices,
    }
    .prepare()?;
    let mut opened = secrets.open(spec, &places, &mut notices)?;
    let makes_state = scratch.is_none();
    let mut write =
        boundary::write_roots(spec, profile, &places, &secrets, makes_state, &mut notices)?;

    // Other projects' caches hold their private dependencies.
    let mut secrets = secrets.into_paths();
    secrets.push(cache.all_projects());
    opened.push(cache.path().to_owned());
    write.push(cache.path().to_owned());

    let state = profile
        .state
        .iter()
        .chain(profile.state_files.keys())
        .filter_map(|template| places.current(template));
    Ok(Resolved {
        write,
        state: state.map(|path| places.resolve(&path)).collect(),
        cache: cache.path().to_owned(),
        devices: places.existing(&profile.devices),
        sockets: places.existing(&profile.sockets),
        resolvers: places.existing(&profile.resolvers),
        secrets,
        opened,
        env: env.into_variables(),
        secret_values: environment::secret_values(spec, profile),
        build_output: profile.build_output.iter().collect(),
        runs_later: RunsLaterPaths::new(&profile.runs_later, &places, spec.home),
        quiet: (profile.quiet.iter())
            .flat_map(|template| places.every(template))
            .map(|path| places.resolve(&path))
            .collect(),
        hosts: profile.hosts.clone(),
        telemetry: profile.telemetry.clone(),
        endpoints: profile.endpoints.clone(),
        notices,
        agent: catalog.agent.map(|name| profile.agent(name)),
    })
}
