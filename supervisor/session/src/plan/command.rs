//! The agent's command: its program, its variables and its arguments.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use zapbox_agents::LaunchContext;
use zapbox_base::{Environment, Shown};
use zapbox_policy::Policy;
use zapbox_sandbox::Kernel;
use zapbox_shim::lend::{AGENTS_VARIABLE, SIGNERS};
use zapbox_shim::{GATE_VARIABLE, search};

use super::Plan;
use crate::environment::{lending, shims};
use crate::{Error, Options, step};

impl Plan {
    /// Checks that the program exists. A bare name stays bare, so that it is found through its shim.
    pub fn locate(&self, program: &OsStr, install: Option<&str>) -> Result<PathBuf, Error> {
        let found = if program.as_encoded_bytes().contains(&b'/') {
            path::absolute(program)
                .ok()
                .filter(|program| program.exists())
        } else {
            let path = self.profile.env.iter().find(|(name, _)| name == "PATH");
            search::programs(program, path.map(|(_, path)| path.as_os_str()))
                .next()
                .map(|_| Path::new(program).to_owned())
        };
        found.ok_or_else(|| Error::NotFound {
            command: Shown::text(program).to_string(),
            hint: match install {
                Some(install) => format!("Install it with `{install}`"),
                None => "Check its name and your PATH".to_owned(),
            },
        })
    }

    /// The variables that any agent starts with.
    pub fn environment(
        &self,
        options: &Options,
        policy: &Policy,
        kernel: Kernel,
    ) -> Result<Environment, Error> {
        let mut environment = Environment(self.profile.env.clone());

        environment.set("ZAPBOX_SESSION", &self.id);
        environment.set(GATE_VARIABLE, self.runtime.socket());
        if cfg!(target_os = "macos") {
            // Claude Code would use /tmp, which only Linux's broker can share.
            environment.set("CLAUDE_CODE_TMPDIR", self.runtime.temp());
        }
        if let Some(port) = self.network.proxy_port {
            crate::environment::proxy::point_at(port, self.network.pass.as_ref(), &mut environment);
        }
        if self
            .context
            .cwd
            .as_ref()
            .is_ok_and(|here| *here != self.cwd)
        {
            environment.set("PWD", &self.cwd);
        }
        // An agent's own sandbox keeps the shim from its socket, and the exec gate needs none.
        let own_sandbox = options.no_sandbox && self.profile.agent.is_some();
        if !(own_sandbox && kernel.listener) {
            // With no boundary the keys are in reach, and nothing needs lending.
            let lends = !options.no_sandbox;
            let mut programs = policy.shimmed(kernel.listener);
            let agents = Vec::from_iter(self.callable.iter().map(|(name, _)| name.as_str()));
            environment.set(AGENTS_VARIABLE, agents.join("/"));
            let lent = SIGNERS.into_iter().chain(agents);
            let lent = lent.filter(|name| lends && !programs.contains(name));
            programs.extend(lent.collect::<Vec<_>>());
            let shims = shims::install(
                &self.context.folders.cache,
                &self.zapbox.file,
                &programs,
                &mut environment,
            )
            .map_err(step("put the shims in the cache folder"))?;
            if lends {
                lending::prepare(&shims, &mut environment);
            }
        }
        if !options.no_sandbox {
            // Last, so that what a session installs takes the place of nothing of the owner's.
            let mut path = environment.get("PATH").unwrap_or_default().to_owned();
            for folder in &self.profile.home.bin {
                path.extend([":".as_ref(), folder.as_os_str()]);
            }
            environment.set("ZAPBOX_PATH", &path);
            environment.set("PATH", path);
        }
        Ok(environment)
    }

    pub fn command(
        &self,
        program: PathBuf,
        args: Vec<OsString>,
        environment: Environment,
    ) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(environment.0);
        command
    }

    /// The session as an agent's own code sees it.
    pub fn setting<'a>(
        &'a self,
        options: &Options,
        env: &'a [(OsString, OsString)],
    ) -> LaunchContext<'a> {
        LaunchContext {
            zapbox: &self.zapbox.file,
            sandboxed: !options.no_sandbox,
            has_token: self.has_token,
            probe_timeout: self.probe_timeout,
            project: &self.project,
            cwd: &self.cwd,
            runtime: &self.runtime.folder,
            env,
        }
    }

    /// The user's arguments, merged with what a known agent needs, and whether a hook will report its calls.
    pub fn arguments(
        &self,
        options: &Options,
        environment: &mut Environment,
    ) -> Result<(Vec<OsString>, bool), Error> {
        let Some(agent) = &self.profile.agent else {
            return Ok((options.args.clone(), false));
        };
        let setting = self.setting(options, &environment.0);
        let sandboxed = setting.sandboxed;
        let launch = zapbox_agents::launch(&agent.name, &options.args, &setting)?;
        launch
            .env
            .into_iter()
            .for_each(|(name, value)| environment.set(name, value));
        let first = agent.args.iter().filter(|_| sandboxed).map(OsString::from);
        Ok((first.chain(launch.args).collect(), launch.hooked))
    }
}
