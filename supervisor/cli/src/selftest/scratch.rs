//! The folder that holds a selftest's whole world, and the programs that run in it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::sys::signal::kill;
use nix::unistd::Pid;
use tempfile::TempDir;
use zapbox_sandbox::{Caught, Signal, Signals};
use zapbox_shim::search;
use zapbox_store::Store;

use super::TrialError;
use crate::{Error, step};

/// For one program. Far more than it needs, because an emulated machine is a hundred times slower.
pub const TIMEOUT: Duration = Duration::from_secs(300);
/// How long a program that is told to end may take before it is killed.
const KILL_DELAY: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// All that is kept of the user's environment. With no other variable, every folder that zapbox
/// or git uses lies below the scratch home.
const INHERITED: [&str; 2] = ["ZAPBOX_LANDLOCK_ABI", "LD_LIBRARY_PATH"];

/// A uid with no passwd entry has no identity of its own.
const GIT_CONFIG: &str = "[user]\n\tname = selftest\n\temail = selftest@example.invalid\n";

/// Removed, with all in it, when dropped.
pub struct Scratch {
    pub home: PathBuf,
    /// The real git, not a shim.
    pub git: PathBuf,
    pub store: Store,
    pub no_sandbox: bool,
    path: OsString,
    signals: Caught,
    /// Last, so that the store is closed first.
    folder: TempDir,
}

/// A program that has ended.
pub struct Ended {
    pub status: ExitStatus,
    /// Its standard output and error.
    pub said: String,
    /// For a session, the rule of each probe, in order.
    pub asked: Vec<String>,
}

impl Scratch {
    pub fn create(no_sandbox: bool) -> Result<Scratch, Error> {
        let path = search_path();
        let git = search::programs("git".as_ref(), Some(&path)).next();
        let git = git.ok_or("selftest needs git, which is not on your PATH; install it first")?;
        // Before the folder exists, so that no interrupt can leave it behind.
        let signals = Signals::catch()
            .and_then(Signals::listen)
            .map_err(step("catch signals"))?;
        let folder = make_folder().map_err(step("make a folder in TMPDIR, /tmp or /var/tmp"))?;
        let home = folder.path().join("home");
        fs::create_dir(&home)
            .and_then(|()| fs::create_dir(folder.path().join("tmp")))
            .and_then(|()| fs::write(home.join(".gitconfig"), GIT_CONFIG))
            .map_err(step("fill the scratch folder"))?;
        Ok(Scratch {
            store: Store::open(&home.join(".local/state/zapbox"))?,
            home,
            git,
            no_sandbox,
            path,
            signals,
            folder,
        })
    }

    pub fn command(&self, program: impl AsRef<OsStr>, cwd: &Path) -> Command {
        let inherited = INHERITED.map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command
            .current_dir(cwd)
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .env("PATH", &self.path)
            .env("HOME", &self.home)
            .env("TMPDIR", self.folder.path().join("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(Stdio::null());
        // With no terminal, a probe can be answered only through the scratch store.
        zapbox_sandbox::detach(&mut command);
        command
    }

    /// This very binary, even if its file has been replaced.
    pub fn zapbox(&self, cwd: &Path) -> io::Result<Command> {
        let program = zapbox_session::own_file(&self.home.join(".cache/zapbox"))?;
        let mut command = self.command(program, cwd);
        command.arg0("zapbox");
        Ok(command)
    }

    /// Runs `command` to its end, calling `meanwhile` all the while. It is gone when this returns.
    pub fn run(
        &self,
        command: &mut Command,
        mut meanwhile: impl FnMut() -> Result<(), TrialError>,
    ) -> Result<Ended, TrialError> {
        let log = self.folder.path().join("output");
        let output = File::create(&log)?;
        let mut child = Running(command.stdout(output.try_clone()?).stderr(output).spawn()?);
        let start = Instant::now();
        loop {
            if let Some(signal) = self.interrupt() {
                return Err(TrialError::Interrupted(signal));
            }
            if let Some(status) = child.0.try_wait()? {
                let said = String::from_utf8_lossy(&fs::read(log)?).into_owned();
                return Ok(Ended {
                    status,
                    said,
                    asked: Vec::new(),
                });
            }
            if start.elapsed() > TIMEOUT {
                let seen = format!("no end after {} seconds", TIMEOUT.as_secs());
                return Err(TrialError::Failed(seen));
            }
            meanwhile()?;
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn interrupt(&self) -> Option<Signal> {
        use Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        (self.signals.take()).find(|signal| matches!(signal, SIGHUP | SIGINT | SIGQUIT | SIGTERM))
    }
}

/// Ends its program when dropped, so that nothing writes to the folder while it is removed.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let deadline = Instant::now() + KILL_DELAY;
        // Asked first, since a supervisor then takes its session with it before it ends.
        if let Ok(None) = self.0.try_wait() {
            let _ = kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM);
        }
        while matches!(self.0.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The user's PATH, without what depends on the current folder or stands in for a tool.
fn search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_else(|| search::DEFAULT_PATH.into());
    let folders = env::split_paths(&path)
        .filter(|folder| folder.is_absolute() && !folder.join(search::MARKER).exists());
    env::join_paths(folders)
        .ok()
        .filter(|path| !path.is_empty())
        .unwrap_or_else(|| search::DEFAULT_PATH.into())
}

/// Even in /tmp it is closed to sessions, which may change only what they have made there.
fn make_folder() -> io::Result<TempDir> {
    let make = |base: &Path| {
        let base = base.canonicalize()?;
        // The shims' folder will lie below it, and has to be an entry of PATH.
        env::join_paths([&base]).map_err(io::Error::other)?;
        tempfile::Builder::new()
            .prefix("zapbox-selftest-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(base)
    };
    make(&env::temp_dir())
        .or_else(|_| make("/tmp".as_ref()))
        .or_else(|_| make("/var/tmp".as_ref()))
}
