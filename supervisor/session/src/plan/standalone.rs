//! The policy outside any session, for `zapbox check` and for hooks that run without a sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::paths::resolve;
use zapbox_base::{Context, Environment};
use zapbox_config::Config;
use zapbox_guards::machine::Detached;
use zapbox_policy::{Judgement, Places, Policy, Script, ToolCall};

use crate::{Error, step};

/// Scratch space that any program expects to write, besides `TMPDIR`.
const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// The variables that name the same place in the agent's shell as here. Any other is unknown.
const PLACE_VARIABLES: [&str; 5] = [
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
];

pub struct StandalonePolicy {
    pub policy: Policy,
    /// What in the project's file is not in force.
    pub notices: Vec<String>,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
    owners_env: Environment,
}

impl StandalonePolicy {
    /// The policy for commands that start in `cwd`. Creates nothing, and no folder need exist.
    pub fn at(context: &Context, cwd: &Path) -> Result<StandalonePolicy, Error> {
        StandalonePolicy::new(context, cwd, None)
    }

    /// The policy for an agent that was started in `start` and now works in `cwd`.
    pub fn for_agent(
        context: &Context,
        agent: &str,
        start: &Path,
        cwd: &Path,
    ) -> Result<StandalonePolicy, Error> {
        let offline = StandalonePolicy::new(context, start, Some(agent))?;
        Ok(StandalonePolicy {
            cwd: resolve(cwd),
            ..offline
        })
    }

    fn new(context: &Context, cwd: &Path, agent: Option<&str>) -> Result<StandalonePolicy, Error> {
        let cwd = context
            .absolute(cwd)
            .map_err(step("find the current folder"))?;
        let cwd = resolve(&cwd);
        let config = Config::load(context)?;
        let projects_root = config.roots();
        let project = zapbox_profiles::project_around(&cwd, &context.folders.home, &projects_root);
        let config = config.with_project(context, &project)?;
        let config = config.with_bundles(context)?;
        let mut env = context.env.0.clone();
        let survey = zapbox_profiles::survey(
            &context.folders.home,
            &context.folders.config,
            agent,
            &config.agent_dirs,
            &env,
        )?;

        let temp =
            Some(context.temp.clone()).filter(|temp| temp.is_absolute() && temp.parent().is_some());
        let temp = resolve(&temp.unwrap_or_else(|| SHARED_TEMP[0].into()));
        // No session may have home or a folder above it for its boundary.
        let boundary = projects_root.iter().chain([&project]);
        let boundary = boundary.filter(|boundary| !context.folders.home.starts_with(boundary));
        let shared = SHARED_TEMP.map(PathBuf::from);
        let writable = boundary
            .chain(&config.sandbox.write)
            .chain(&survey.state)
            .chain(&shared)
            .chain([&temp]);
        let places = Places {
            writable: writable.map(|path| resolve(path)).collect(),
            secrets: survey.secrets,
            opened: config
                .sandbox
                .read
                .iter()
                .map(|path| resolve(path))
                .collect(),
            own: context.folders.own(),
            build_output: survey.build_output,
            home: context.folders.home.clone(),
            project,
            projects_root,
            temp,
        };

        env.retain(|(name, _)| PLACE_VARIABLES.iter().any(|place| name == place));
        env.push(("HOME".into(), context.folders.home.clone().into()));
        Ok(StandalonePolicy {
            policy: Policy::new(places, config.rules).with_bundles(config.bundles),
            notices: config.notices,
            cwd,
            env,
            owners_env: context.env.clone(),
        })
    }

    pub fn judge_script(&self, text: &str) -> Judgement {
        self.judge_script_in(text, &self.cwd)
    }

    /// By this project's rules, wherever the script starts.
    pub fn judge_script_in(&self, text: &str, cwd: &Path) -> Judgement {
        let script = Script {
            text: text.to_owned(),
            cwd: cwd.to_owned(),
            env: self.env.clone(),
        };
        self.policy.judge_script(&script, &self.world())
    }

    pub fn judge_tool(&self, call: &ToolCall) -> Judgement {
        self.policy.judge_tool(call, &self.world())
    }

    fn world(&self) -> Detached<'_> {
        Detached {
            env: &self.owners_env,
            places: self.policy.places(),
        }
    }
}
