//! What a session may write, what is hidden from it, and what its environment is.
//!
//! The answers come from TOML profiles: `base` and `toolchains` for every
//! session, and one more for its agent. [`resolve`] runs at every start, so it
//! spawns nothing and scans no large folder.

#![forbid(unsafe_code)]

mod agent_dir;
mod answers;
mod boundary;
mod cache;
mod catalog;
mod environment;
mod error;
mod folder;
mod history;
mod home;
mod installations;
mod login;
mod pattern;
mod places;
mod profile;
mod project;
mod providers;
mod runs_later;
mod secrets;
mod space;
mod state;
mod survey;
#[cfg(test)]
mod tests;
mod tools;
mod view;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zapbox_base::secrets::Placeholders;
use zapbox_base::{BuildOutputNames, HostRule};

pub use crate::agent_dir::{AgentDir, Overrides, Source, agent_dir};
pub use crate::answers::{Answers, Fact, Masked};
use crate::cache::Cache;
pub use crate::cache::folder_name;
use crate::catalog::Catalog;
pub use crate::catalog::{agents, secret_locators};
use crate::environment::Environment;
pub use crate::error::Error;
pub use crate::history::History;
use crate::home::Home;
pub use crate::home::{link_in_home, owner_of as home_owner};
pub use crate::login::Login;
pub use crate::pattern::{Pattern, any_matches};
use crate::places::{Places, within};
pub use crate::project::{find_project, project_around};
pub use crate::runs_later::{Guarded, RunsLaterPaths};
use crate::secrets::Secrets;
pub use crate::space::{ProjectSpace, project_spaces};
pub use crate::state::AgentState;
pub use crate::survey::{Survey, survey};
use crate::tools::{Settings, Tools};
pub use crate::view::Reading;

/// What the user asked for, and where zapbox keeps its own things.
pub struct SessionSpec<'a> {
    /// The program to run. Its file name picks the agent's profile.
    pub command: &'a OsStr,
    /// `--profile`, which overrides that choice.
    pub profile: Option<&'a str>,
    pub home: &'a Path,
    /// From [`find_project`].
    pub project: &'a Path,
    pub projects_root: &'a [PathBuf],
    /// zapbox's configuration folder. The user's profiles are in its `profiles/`.
    pub config: &'a Path,
    pub state: &'a Path,
    /// `$XDG_CACHE_HOME/zapbox`.
    pub cache: &'a Path,
    /// `$XDG_DATA_HOME/zapbox`.
    pub data: &'a Path,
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
    /// Without a sandbox the session keeps the real home.
    pub is_confined: bool,
    pub brokers_files: bool,
    pub brokers_reads: bool,
    /// Whether another session runs in this private home, and may need the links that it has.
    pub is_home_in_use: bool,
    /// Whether the sandbox can hide a secret that lies in the project.
    pub hides_inside: bool,
}

/// The agent that a profile describes.
#[derive(Debug)]
pub struct Agent {
    pub name: String,
    /// How to get it.
    pub install: Option<String>,
    /// Put first when sandboxed, so that a profile can turn off its agent's own sandbox.
    pub args: Vec<String>,
    /// The arguments that take up its last conversation in a folder.
    pub resume: Vec<String>,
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

/// A session's `HOME`. Every path is absolute.
#[derive(Clone, Debug, Default)]
pub struct PrivateHome {
    pub path: PathBuf,
    /// Its links to what the session may write, and where each leads.
    pub shared: BTreeMap<PathBuf, PathBuf>,
    /// The visible names that it has of its own.
    pub visible: Vec<PathBuf>,
    /// Where a session installs programs.
    pub bin: Vec<PathBuf>,
    /// The shells' start-up files.
    pub startup: Vec<PathBuf>,
}

/// One session's profiles, applied to this machine.
#[derive(Debug)]
pub struct Resolved {
    pub agent: Option<Agent>,
    /// The names of the agents that it may call.
    pub other_agents: Vec<String>,
    /// Existing, resolved folders and files that the session may read and write.
    pub write: Vec<PathBuf>,
    /// What the owner has opened to writing, and does not exist yet.
    pub absent: Vec<PathBuf>,
    /// Those of `write` that are the agent's own state.
    pub state: Vec<PathBuf>,
    pub agent_state: AgentState,
    /// Its folder is in `write`.
    pub home: PrivateHome,
    pub reading: Reading,
    pub placeholders: Placeholders,
    pub answers: Arc<Answers>,
    /// The variables that are withheld as secrets.
    pub withheld: Vec<String>,
    /// The project's folder for a profile's `[caches]`, also in `write`.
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
    /// Those of its logins that can stay outside the session.
    pub logins: Vec<Login>,
    /// Hosts that the agent dials for its own sake, and works without.
    pub telemetry: Vec<HostRule>,
    /// Hosts that take tools' telemetry.
    pub quiet_hosts: Vec<HostRule>,
    /// An outside socket with one of these in its path is a way out.
    pub closed_sockets: Vec<Pattern>,
    /// Variables whose value is the URL of the agent's model.
    pub endpoints: Vec<String>,
    /// Lines for the user to read at start.
    pub notices: Vec<String>,
}

/// The name of the agent that this command starts, if the profiles know it.
pub fn agent_of(config: &Path, command: &OsStr, profile: Option<&str>) -> Option<String> {
    Catalog::load(config, command, profile).ok()?.agent
}

/// Applies the profiles, refusing an unsafe boundary. Makes the project's private
/// home and any absent agent state.
pub fn resolve(spec: &SessionSpec) -> Result<Resolved, Error> {
    apply(spec, None)
}

/// The same boundary, for a session that will not start. Makes files only in `scratch`.
pub fn rehearse(spec: &SessionSpec, scratch: &Path) -> Result<Resolved, Error> {
    apply(spec, Some(scratch))
}

fn apply(spec: &SessionSpec, scratch: Option<&Path>) -> Result<Resolved, Error> {
    let mut catalog = Catalog::load(spec.config, spec.command, spec.profile)?;
    let moved = agent_dir::assignments(&catalog, spec.agent_dirs);
    let variables = [&moved, spec.env].concat();
    let places = Places::new(spec.home, &variables, &catalog.session.places);
    let (keys, hosts) = providers::read(&catalog.session.providers, &places);
    catalog.session.keys.extend(keys);
    catalog.session.hosts.extend(hosts);
    state::drop_unused(
        &mut catalog.session.state,
        &mut catalog.session.logins,
        &places,
    );
    let profile = &catalog.session;
    let mut notices = Vec::new();

    let mut secrets = Secrets::find(&catalog, &places);
    let mut env = Environment::filter(spec, profile, &mut notices);
    let owner = home::owner_of(spec.project);
    let placeholders = Placeholders::open(scratch.unwrap_or(spec.state), &owner)
        .map_err(Error::at("keep a key in", spec.state))?;
    let cache_root = places.resolve(spec.cache);
    let filled = Cache::open(scratch.unwrap_or(&cache_root), &owner)?;
    let cache = filled.moved_to(&cache_root);
    let home_path = home::path_in(spec.data, &owner);
    let mut home = Home::open(home::path_in(scratch.unwrap_or(spec.data), &owner))?;
    env.impose(moved);
    env.set("TMPDIR", spec.temp);

    // A tool's settings may turn out to hold a token, so they are read before
    // the boundary is checked against the secrets.
    let mut settings = Settings::default();
    if spec.is_confined {
        carry_over(profile, &places, filled.path(), &home);
        settings = Tools {
            spec,
            profile,
            places: &places,
            placeholders: &placeholders,
            cache: &filled,
            home: &mut home,
            secrets: &mut secrets,
            env: &mut env,
            notices: &mut notices,
            found: settings,
        }
        .prepare()?;
    }
    let mut opened = secrets.open(spec, &places, &mut notices)?;
    settings.cleaned.retain(|file, _| !opened.contains(file));
    let makes_state = scratch.is_none();
    let [mut write, absent] =
        boundary::write_roots(spec, profile, &places, &secrets, makes_state, &mut notices)?;
    let answers = home.path.with_extension("answers");
    if scratch.is_some() {
        let _ = std::fs::copy(home_path.with_extension("answers"), &answers);
    }
    let answers = Answers::open(&answers).map_err(Error::at("open", &answers))?;
    settings.readable.extend(answers.places());
    let runs_later = RunsLaterPaths::new(&profile.runs_later, &places, spec.home);
    let projects = [spec.project, &owner];
    let composed = state::compose(profile, &places, &runs_later, projects, spec.brokers_files);
    settings.readable.extend(composed.readable);
    let reading = Reading::new(spec, profile, &places, &secrets, settings, &write);
    if spec.is_confined {
        let mut links = view::links(spec, profile, &places, &opened);
        // A tool has chosen what stands for a file that is only opened to reading.
        links.retain(|below, real| {
            !home.copies.contains_key(below) || write.contains(&places.resolve(real))
        });
        home.links.extend(links);
        // `git add -A` stops at a file that it cannot read.
        for hidden in secrets.inside(spec.project) {
            let ignored = home.copies.entry(".config/git/ignore".into()).or_default();
            *ignored += &format!("\n/{}\n", hidden.display());
        }
        home.links.extend(composed.links);
        let agents = catalog.foreign.iter().chain(profile.agents_own());
        let agents = agents.filter_map(|template| places.below_home(template));
        let agents = Vec::from_iter(agents.chain([state::MOVED.into()]));
        home.update(&owner, |link| {
            let lies_in = |tops: &[PathBuf]| tops.iter().any(|top| link.starts_with(top));
            (spec.is_home_in_use || lies_in(&agents)) && !lies_in(&composed.tops)
        })?;
        for top in &composed.divided {
            let made = home.folder.make(top);
            made.map_err(Error::at("make", &home.path.join(top)))?;
        }
        env.move_home(profile, spec.home, &home_path, |path| {
            let path = places.resolve(path);
            let is_named = |roots: &[PathBuf]| roots.iter().any(|root| within(&path, root));
            (reading.is_readable(&path) || secrets.hides(&path) || is_named(&write))
                || within(&path, &home_path)
        });
        let moved = composed.variables.into_iter();
        env.impose(Vec::from_iter(
            moved.map(|(name, below)| (name, home_path.join(below).into())),
        ));
        env.redirect(profile, &places, cache.path());
    }
    for (name, value) in &profile.env {
        env.set(name, value);
    }

    // Other projects' homes and caches hold their private dependencies.
    let mut secrets = secrets.into_paths();
    secrets.extend([cache.all_projects(), spec.data.join("homes")]);
    secrets.extend(composed.hidden);
    opened.extend([cache.path().to_owned(), home_path.clone()]);
    write.extend([cache.path().to_owned(), home_path.clone()]);

    let in_home = |templates: &[places::Template]| {
        let below = templates.iter().filter_map(|it| places.below_home(it));
        Vec::from_iter(below.map(|below| home_path.join(below)))
    };
    let home = PrivateHome {
        shared: (home.links.iter())
            .map(|(below, real)| (home_path.join(below), places.resolve(real)))
            .filter(|(_, real)| write.iter().any(|root| within(real, root)))
            .collect(),
        visible: in_home(&profile.private),
        bin: in_home(&profile.bin),
        startup: in_home(&profile.startup),
        path: home_path.clone(),
    };
    let state = profile
        .state
        .iter()
        .chain(profile.state_files.keys())
        .filter_map(|template| places.current(template));
    Ok(Resolved {
        write,
        absent,
        state: state.map(|path| places.resolve(&path)).collect(),
        agent_state: composed.state,
        answers: Arc::new(answers),
        home,
        reading,
        placeholders,
        withheld: std::mem::take(&mut env.withheld),
        cache: cache.path().to_owned(),
        devices: places.existing(&profile.devices),
        sockets: places.existing(&profile.sockets),
        resolvers: places.existing(&profile.resolvers),
        secrets,
        opened,
        env: env.into_variables(),
        secret_values: environment::secret_values(spec, profile),
        build_output: profile.build_output.iter().collect(),
        runs_later,
        quiet: (profile.quiet.iter())
            .flat_map(|template| places.every(template))
            .map(|path| places.resolve(&path))
            .collect(),
        hosts: profile.hosts.clone(),
        logins: profile.lent.iter().map(|it| it.resolve(&places)).collect(),
        telemetry: profile.telemetry.clone(),
        quiet_hosts: profile.quiet_hosts.clone(),
        closed_sockets: profile.closed_sockets.clone(),
        endpoints: profile.endpoints.clone(),
        notices,
        other_agents: catalog.others,
        agent: catalog.agent.map(|name| profile.agent(name)),
    })
}

/// A cache that cannot be moved, as to another disk, only costs downloads.
fn carry_over(profile: &profile::Profile, places: &Places, cache: &Path, home: &Home) {
    let present = zapbox_base::paths::entries(cache);
    let carried = profile
        .carried
        .iter()
        .filter(|(name, _)| present.iter().any(|it| it == name.as_str()));
    let mut moves =
        Vec::from_iter(carried.filter_map(|(name, to)| Some((places.below_home(to)?, name))));
    // `~/.cache` comes before what goes into it.
    moves.sort();
    for (below, name) in moves {
        let _ = home.carry_over(cache, name, &below);
    }
}
