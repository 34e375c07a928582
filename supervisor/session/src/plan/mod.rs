//! Works out, before anything starts, what a session may do and how its agent is called.

pub mod approvals;
pub mod called;
mod command;
pub mod dotenv;
mod keyring;
mod loans;
mod network;
pub mod preview;
pub mod protection;
pub mod relays;
mod runtime;
pub mod seatbelt;
pub mod standalone;

use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use zapbox_agents::{Endpoint, LaunchContext, UserEnv};
use zapbox_base::paths::resolve;
use zapbox_base::{Context, HostRule, Shown};
use zapbox_config::agents::AgentProfiles;
use zapbox_config::{Config, Ledger};
use zapbox_guards::Loans;
use zapbox_policy::{Places, Policy, UserRule};
use zapbox_profiles::{Resolved, SessionSpec, home_owner};
use zapbox_sandbox::files::{Brokering, Home};
use zapbox_sandbox::{Boundary, Kernel, Protection};
use zapbox_store::Running;
use zapbox_undo::Journal;

use crate::end::retention::Retention;
use crate::environment::binary::VersionedBinary;
use crate::plan::network::{Network, opened_sockets};
use crate::plan::runtime::RuntimeFolder;
use crate::{Error, Options, Reporter, step};

const NO_PROXY_TO_LEND: &str = "--lend needs the session's proxy, which --net open and --no-sandbox do \
    without; drop that flag, or pass the key itself with --env NAME";

pub struct Plan {
    pub id: String,
    pub context: Context,
    pub project: PathBuf,
    projects_root: Vec<PathBuf>,
    /// Where the agent starts: the current folder, unless that is outside the project.
    cwd: PathBuf,
    pub zapbox: VersionedBinary,
    pub runtime: RuntimeFolder,
    pub profile: Resolved,
    /// Whether the profile's variables hold a stored token.
    has_token: bool,
    /// The flag's paths, and those of the agent's own `--add-dir`.
    pub allow_write: Vec<PathBuf>,
    /// The variables that keep the owner's values.
    pub allow_env: Vec<String>,
    pub brokers_files: bool,
    pub brokers_reads: bool,
    /// The other agents that are installed, and their programs.
    callable: Vec<(String, PathBuf)>,
    pub network: Network,
    /// The models and the MCP servers that the owner has pointed the agent at.
    endpoints: Vec<Endpoint>,
    pub loans: Arc<Loans>,
    pub probe_timeout: Duration,
    pub grace: Duration,
    pub undo_cap: u64,
    pub disposable: Vec<PathBuf>,
    /// The allowances that are given in advance, by flag and in the owner's configuration.
    pub approved: Vec<String>,
    pub retention: Retention,
    pub ledger: Ledger,
    rules: Vec<UserRule>,
    bundles: Vec<std::sync::Arc<zapbox_policy::Bundle>>,
}

impl Plan {
    /// A dry run is for a session that will not start: it writes only in its runtime folder.
    pub fn new(
        context: &Context,
        options: &Options,
        kernel: Kernel,
        id: String,
        is_dry_run: bool,
        report: Reporter,
    ) -> Result<Plan, Error> {
        let folders = &context.folders;
        let config = Config::load(context)?;
        let here = context
            .current_dir()
            .map_err(step("find the current folder"))?;
        let given = |path: &PathBuf| here.join(folders.expand(path));
        let projects_root = config.roots();
        let project = zapbox_profiles::find_project(
            options.project.as_ref().map(given).as_deref(),
            &here,
            &folders.home,
            &projects_root,
        )?;
        let config = config.with_project(context, &project)?;
        let config = config.with_bundles(context)?;
        config.notices.iter().for_each(|it| report(it));

        let runtime = RuntimeFolder::create(
            &id,
            &context.temp,
            &[&projects_root[..], slice::from_ref(&project)].concat(),
        )
        .map_err(step("make the session's folder in TMPDIR or /tmp"))?;
        let joined = |configured: Vec<PathBuf>, flags: &[PathBuf]| -> Vec<PathBuf> {
            configured
                .into_iter()
                .chain(flags.iter().map(given))
                .collect()
        };
        let is_login_inside = options.leaves_login_inside(&config);
        let network = Network::plan(options, config.network, &context.env)?;
        let mut variables = context.env.0.clone();
        network.hide_upstream(&mut variables);
        let is_direct = options.no_sandbox || options.direct_files || options.direct_reads;
        let brokers_reads = !is_direct && kernel.gives(Protection::Files);
        let allow_read = joined(config.sandbox.read, &options.allow_read);
        let brokers_files =
            !options.no_sandbox && !options.direct_files && kernel.gives(Protection::Files);
        let allow_env = [&config.sandbox.env[..], &options.env].concat();
        let allow_write = [
            options.allow_write.clone(),
            agents_folders(context, options),
        ]
        .concat();
        let request = SessionSpec {
            command: &options.program,
            profile: options.profile.as_deref(),
            home: &folders.home,
            project: &project,
            projects_root: &projects_root,
            config: &folders.config,
            state: &folders.state,
            cache: &folders.cache,
            data: &folders.data,
            runtime: &runtime.folder,
            temp: &runtime.temp(),
            allow_read: &allow_read,
            allow_write: &joined(config.sandbox.write, &allow_write),
            allow_env: &allow_env,
            agent_dirs: &config.agent_dirs,
            env: &variables,
            is_confined: !options.no_sandbox,
            brokers_files,
            brokers_reads,
            is_home_in_use: Running::all(&folders.state)
                .iter()
                .any(|it| home_owner(&it.project) == home_owner(&project)),
            hides_inside: brokers_reads || kernel.seatbelt,
        };
        let mut profile = if is_dry_run {
            zapbox_profiles::rehearse(&request, &runtime.folder)?
        } else {
            zapbox_profiles::resolve(&request)?
        };
        if let Some(agent) = &profile.agent
            && config.agent_dirs.contains_key(&agent.name)
        {
            AgentProfiles::load(context, &config.agent_dirs)?.check_unshared(&agent.name)?;
        }
        // Only the broker can let a session make the root itself.
        for absent in profile.absent.extract_if(.., |_| !brokers_files) {
            let absent = Shown::text(absent.as_os_str());
            report(&format!(
                "{absent} does not exist, so it stays closed; make it first"
            ));
        }
        let has_token = zapbox_config::login::hand_over(&mut profile, folders)?;
        if network.is_open() {
            profile.sockets.append(&mut profile.resolvers);
        }
        let sockets = joined(config.sandbox.sockets, &options.allow_socket);
        profile.sockets.extend(opened_sockets(&sockets, report));
        let cwd = if here.starts_with(&project) {
            here
        } else {
            project.clone()
        };
        let probe_timeout = options.probe_timeout.unwrap_or(config.probe_timeout);
        let mut context = context.clone();
        if is_dry_run {
            context.folders.cache = runtime.folder.clone();
        }
        let zapbox = VersionedBinary::find(&context.folders.cache, &runtime.socket())
            .map_err(step("find zapbox's own file"))?;
        // With no boundary their logins are in reach.
        let others = &profile.other_agents[..];
        let others = if options.no_sandbox { &[] } else { others };
        let lend = |logins, lent| {
            let (placeholders, answers) = (profile.placeholders.clone(), profile.answers.clone());
            Arc::new(Loans::new(logins, lent, placeholders, answers))
        };
        let setting = LaunchContext {
            zapbox: &zapbox.file,
            sandboxed: !options.no_sandbox,
            has_token,
            probe_timeout,
            project: &project,
            cwd: &cwd,
            runtime: &runtime.folder,
            env: &profile.env,
        };
        // The arguments of a called agent are not the owner's.
        let args = Some(&options.args[..]).filter(|_| options.called_as.is_none());
        let endpoints =
            (profile.agent.as_ref().filter(|_| !network.is_open())).map_or(Vec::new(), |agent| {
                zapbox_agents::endpoints(
                    &agent.name,
                    &profile.endpoints,
                    args.unwrap_or_default(),
                    &setting,
                )
            });
        let loans = match network.is_open() {
            true if options.lend.is_empty() => lend(Vec::new(), Vec::new()),
            true => return Err(Error::Setting(NO_PROXY_TO_LEND.into())),
            false => lend(
                Vec::from_iter(
                    (!is_login_inside)
                        .then(|| loans::logins(&profile, &endpoints, kernel.listener))
                        .into_iter()
                        .flatten(),
                ),
                [config.lend, options.lend.clone()].concat(),
            ),
        };
        let callable = called::installed(others, context.env.get("PATH"));
        let built_in = (profile.agent.as_ref()).and_then(|it| zapbox_agents::find(&it.name));
        if let Some((agent, folder)) = built_in.zip(profile.state.first())
            && !(is_dry_run || options.no_sandbox)
        {
            let (owner, args) = (
                UserEnv::new(&folders.home, &context.env.0),
                args.unwrap_or_default(),
            );
            loans::explain_key_command(&loans, agent.key_command(args, &setting), report);
            let logins = agent.keyring_logins(folder, &owner, args, &setting);
            keyring::hand_over(
                logins,
                &mut profile,
                &loans,
                (&context.env, &runtime.temp()),
                report,
            )?;
        }
        loans::mask_variables(&loans, &mut profile, &context.env)?;
        loans::explain_clouds(&profile, report);
        Ok(Plan {
            id,
            endpoints,
            loans,
            callable,
            retention: Retention {
                state: folders.state.clone(),
                undo: config.undo_keep,
                ledger: config.ledger.keep,
                chat: options.chat,
            },
            context,
            project,
            projects_root,
            cwd,
            zapbox,
            runtime,
            profile,
            has_token,
            allow_write,
            allow_env,
            brokers_files,
            brokers_reads,
            network,
            probe_timeout,
            // Otherwise a short probe would expire before it reached the phone.
            grace: options.grace.unwrap_or(config.grace.min(probe_timeout / 2)),
            undo_cap: config.undo_cap,
            approved: [&options.approve[..], &config.approve].concat(),
            disposable: config.disposable.iter().map(|it| resolve(it)).collect(),

            ledger: config.ledger,
            rules: config.rules,
            bundles: config.bundles,
        })
    }

    /// What must be scrubbed from all that is kept or sent. It includes the owner's own secrets,
    /// since one that the session was not given can be in its arguments.
    pub fn secret_values(&self) -> Vec<String> {
        let mut secrets = zapbox_config::secret_values(&self.context.folders, &self.profile.env);
        secrets.extend(self.profile.secret_values.iter().cloned());
        secrets.extend(self.network.pass.iter().map(|pass| pass.secret().into()));
        secrets.sort_unstable();
        secrets.dedup();
        secrets
    }

    /// The agent's model and login hosts, and the models that its settings name, with or without the MCP servers.
    pub fn agents_hosts(&self, has_servers: bool) -> Vec<HostRule> {
        let named = self
            .endpoints
            .iter()
            .filter(|it| has_servers || it.model.is_some());
        let named = named.filter_map(|it| HostRule::for_url(&it.url));
        self.profile.hosts.iter().cloned().chain(named).collect()
    }

    pub fn hosts_without_tls(&self) -> Vec<HostRule> {
        let plain = self
            .endpoints
            .iter()
            .filter(|it| it.url.starts_with("http://"));
        plain.filter_map(|it| HostRule::for_url(&it.url)).collect()
    }

    pub fn policy(&self) -> Policy {
        Policy::new(
            Places {
                home: self.context.folders.home.clone(),
                project: self.project.clone(),
                projects_root: self.projects_root.clone(),
                writable: (self.profile.write.iter().chain(&self.profile.devices))
                    .cloned()
                    .collect(),
                secrets: self.profile.secrets.clone(),
                opened: self.profile.opened.clone(),
                own: self.context.folders.own(),
                temp: self.runtime.temp(),
                build_output: self.profile.build_output.clone(),
            },
            self.rules.clone(),
        )
        .with_bundles(self.bundles.clone())
    }

    pub fn boundary(&self, journal: Option<&Journal>) -> Boundary {
        Boundary {
            write: self.profile.write.clone(),
            network: self.network.boundary(),
            brokering: journal.map(|journal| Brokering {
                reads: self.brokers_reads,
                direct: self.scratch_folders(),
                home: self.home(),
                shared: ["/tmp", "/dev/shm"]
                    .iter()
                    .filter_map(|folder| Path::new(folder).canonicalize().ok())
                    .collect(),
                made: self.profile.cache.with_added_extension("made"),
                journal: journal.folder().to_owned(),
                tombstone: journal.tombstone(),
            }),
            hidden: [self.profile.secrets.clone(), self.context.folders.own()].concat(),
            opened: self.profile.opened.clone(),
            readable: Some(self.profile.reading.readable.clone()),
            closed: self.profile.reading.closed.clone(),
            devices: self.profile.devices.clone(),
            sockets: self
                .profile
                .sockets
                .iter()
                .cloned()
                .chain([self.runtime.socket()])
                .collect(),
            ..Boundary::default()
        }
    }

    /// The write roots that hold nothing of the owner's.
    pub fn scratch_folders(&self) -> Vec<PathBuf> {
        vec![
            self.runtime.temp(),
            self.profile.cache.clone(),
            self.profile.home.path.clone(),
        ]
    }

    fn home(&self) -> Home {
        let home = &self.profile.home;
        Home {
            path: home.path.clone(),
            visible: home.visible.clone(),
            links: home.shared.clone(),
            journaled: [&home.startup[..], &home.bin].concat(),
        }
    }
}

/// What the owner names with the agent's own `--add-dir`. A called agent's arguments are not the owner's.
fn agents_folders(context: &Context, options: &Options) -> Vec<PathBuf> {
    let is_given = !zapbox_agents::added_folders(&options.args, false).is_empty();
    let config = &context.folders.config;
    let agent = (is_given && options.called_as.is_none())
        .then(|| zapbox_profiles::agent_of(config, &options.program, options.profile.as_deref()));
    let mut folders = (agent.flatten()).map_or(Vec::new(), |name| {
        zapbox_agents::added_folders(&options.args, name == "claude")
    });
    folders.retain(|folder| context.absolute(folder).is_ok_and(|it| it.is_dir()));
    folders
}
