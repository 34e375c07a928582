//! Asks an agent for its version.
//!
//! A program that a session could have planted is not run. Any other runs behind a boundary that
//! hides all that sessions write, since an agent loads code from its own folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zapbox_base::Context;
use zapbox_base::secrets::may_be_secret_variable;
use zapbox_config::agents::AgentProfile;
use zapbox_sandbox::Kernel;
use zapbox_session::ProgramQuery;

use crate::out::shown;
use crate::writable_places::WritablePlaces;

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_VERSION: usize = 60;
/// An agent with no variable of its own makes its folders in these before it does anything else.
const XDG: [&str; 4] = [
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
];

pub struct VersionQuery<'a> {
    pub context: &'a Context,
    pub kernel: Kernel,
    /// `None` if the configuration or the store is unreadable, and then no program is run.
    pub writable: Option<WritablePlaces>,
    pub secrets: Vec<PathBuf>,
}

impl VersionQuery<'_> {
    /// The first line that `program --version` prints, safe to show, or why there is none.
    pub fn version(&self, entry: &AgentProfile, program: &Path) -> Result<String, &'static str> {
        entry.program().ok_or("it speaks only ACP")?;
        let unknown = "where sessions can write is unknown, so it was not run";
        let writable = self.writable.as_ref().ok_or(unknown)?;
        if writable.safe_program(&entry.agent.name).as_deref() != Some(program) {
            return Err("a session could have put it there, so it was not run");
        }
        let temp = tempfile::tempdir().map_err(|_| "no temporary folder could be made")?;
        let scratch: Vec<&str> = match &entry.dir {
            Some(dir) if dir.is_movable => Vec::from_iter(dir.variable.as_deref()),
            Some(_) => XDG.into(),
            None => Vec::new(),
        };
        let scratch = Vec::from_iter(scratch.iter().map(|it| (*it, temp.path().as_os_str())));
        let mut env = self.context.env.clone();
        env.0.retain(|(name, _)| !may_be_secret_variable(name));
        env.set("PATH", writable.safe_path());
        let query = ProgramQuery {
            program,
            home: &self.context.folders.home,
            env: &env.0,
            temp: temp.path(),
            deadline: Instant::now() + TIMEOUT,
            confined: None,
        };
        let own = self.context.folders.own();
        let hidden = [&writable.places()[..], &self.secrets, &own].concat();
        let output = query
            .confine(hidden, self.kernel, |query| {
                query.output(&["--version"], &scratch)
            })
            .ok_or("it cannot be confined here, so it was not run")?
            .ok_or("it did not start, or not answer in 15 s")?;
        let line = output.trim().lines().next().ok_or("it printed none")?;
        let line = &line[..line.floor_char_boundary(LONGEST_VERSION)];
        Ok(shown(line))
    }
}
