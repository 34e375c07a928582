//! A session for the unit tests to launch agents in.

use std::ffi::OsString;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Error, Launch, LaunchContext};

pub struct Session {
    pub project: TempDir,
    pub runtime: TempDir,
    pub env: Vec<(OsString, OsString)>,
    sandboxed: bool,
}

impl Session {
    pub fn new() -> Self {
        Self {
            project: TempDir::new().unwrap(),
            runtime: TempDir::new().unwrap(),
            env: Vec::new(),
            sandboxed: true,
        }
    }

    pub fn unconfined() -> Self {
        Self {
            sandboxed: false,
            ..Self::new()
        }
    }

    pub fn launch(&self, agent: &str, args: &[&str]) -> Result<Launch, Error> {
        let args: Vec<_> = args.iter().map(OsString::from).collect();
        self.launch_raw(agent, &args)
    }

    pub fn launch_raw(&self, agent: &str, args: &[OsString]) -> Result<Launch, Error> {
        self.with_context(|context| crate::launch(agent, args, context))
    }

    pub fn with_context<T>(&self, work: impl FnOnce(&LaunchContext) -> T) -> T {
        let project = &self.project.path().canonicalize().unwrap();
        let context = LaunchContext {
            sandboxed: self.sandboxed,
            has_token: false,
            probe_timeout: Duration::from_mins(15),
            zapbox: "/bin/zapbox".as_ref(),
            project,
            cwd: project,
            runtime: self.runtime.path(),
            env: &self.env,
        };
        work(&context)
    }
}

pub fn words(launch: &Launch) -> Vec<&str> {
    launch
        .args
        .iter()
        .map(|arg| arg.to_str().unwrap())
        .collect()
}
