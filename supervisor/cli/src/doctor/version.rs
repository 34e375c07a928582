//! Asks an agent for its version.
//!
//! A program that a session could have planted is not run. Any other runs behind a boundary that
//! hides all that sessions write, since an agent loads code from its own folder.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use zapbox_base::Shown;
use zapbox_base::paths::resolve;
use zapbox_sandbox::{Boundary, Kernel};

use crate::Error;
use crate::exposure::Exposure;
use zapbox_base::secrets::may_be_secret_variable;
use zapbox_config::Config;
use zapbox_config::agents::{AgentProfile, AgentProfiles};
use zapbox_session::ProgramQuery;

const PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_VERSION: usize = 60;
/// An agent with no variable of its own makes its folders in these before it does anything else.
const XDG: [&str; 4] = [
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
];

pub struct Asker {
    home: PathBuf,
    kernel: Kernel,
    exposure: Exposure,
    hidden: Vec<PathBuf>,
    env: Vec<(OsString, OsString)>,
}

impl Asker {
    pub fn new(profiles: &AgentProfiles, config: &Config, kernel: Kernel) -> Result<Asker, Error> {
        let exposure = Exposure::glance(profiles.context, config)?;
        let secrets = profiles.survey(None)?.secrets;
        let harmless =
            env::vars_os().filter(|(name, _)| name != "PATH" && !may_be_secret_variable(name));
        Ok(Asker {
            home: profiles.context.folders.home.clone(),
            kernel,
            hidden: [exposure.places(), secrets, profiles.context.folders.own()].concat(),
            env: harmless
                .chain([("PATH".into(), exposure.safe_path())])
                .collect(),
            exposure,
        })
    }

    /// The first line that `program --version` prints, safe to show, or why there is none.
    pub fn version(&self, entry: &AgentProfile, program: &Path) -> Result<String, &'static str> {
        if entry.program().is_none() {
            return Err("it speaks only ACP");
        }
        if self.exposure.safe_program(&entry.agent.name).as_deref() != Some(program) {
            return Err("a session could have put it there, so it was not run");
        }
        let temp = tempfile::tempdir().map_err(|_| "no temporary folder could be made")?;
        let scratch: Vec<&str> = match &entry.dir {
            Some(dir) if dir.is_movable => Vec::from_iter(dir.variable.as_deref()),
            Some(_) => XDG.into(),
            None => Vec::new(),
        };
        let scratch: Vec<(_, &OsStr)> = scratch
            .iter()
            .map(|it| (*it, temp.path().as_ref()))
            .collect();
        let boundary = Boundary {
            write: vec![resolve(temp.path())],
            hidden: self.hidden.clone(),
            devices: ["/dev/null", "/dev/urandom"].map(PathBuf::from).into(),
            ..Boundary::default()
        };
        let confined = || {
            let confined = zapbox_sandbox::confine_thread(&boundary, self.kernel)
                .map_err(|_| "it cannot be confined here, so it was not run")?;
            let query = ProgramQuery {
                program,
                home: &self.home,
                env: &self.env,
                temp: temp.path(),
                deadline: Instant::now() + PATIENCE,
                confined: Some(&confined),
            };
            (query.output(&["--version"], &scratch))
                .ok_or("it did not start, or not answer in 15 s")
        };
        // On a thread of its own, because confinement is for good.
        let output = thread::scope(|scope| scope.spawn(confined).join());
        let output = output.map_err(|_| "asking for it failed")??;
        let line = output.trim().lines().next().ok_or("it printed none")?;
        let line = &line[..line.floor_char_boundary(LONGEST_VERSION)];
        Ok(Shown::text(line.as_ref()).to_string())
    }
}
