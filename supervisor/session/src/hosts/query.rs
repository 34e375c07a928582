//! Running one of the owner's programs, confined, for its answer.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use zapbox_sandbox::{Boundary, Confined, Kernel};

const LONGEST_ANSWER: u64 = 1 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// A question about settings is no reason to download or update anything.
const STAY_OFFLINE: [(&str, &str); 5] = [
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOTOOLCHAIN", "local"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
];

/// These lead to the one folder that the program may write.
#[rustfmt::skip]
const SCRATCH: [&str; 6] = [
    "TMPDIR", "XDG_RUNTIME_DIR", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER",
];

pub struct ProgramQuery<'a> {
    pub program: &'a Path,
    pub home: &'a Path,
    /// The user's own, not the session's.
    pub env: &'a [(OsString, OsString)],
    pub temp: &'a Path,
    pub deadline: Instant,
    /// Without it the program can be looked at, and is never run.
    pub confined: Option<&'a Confined>,
}

impl ProgramQuery<'_> {
    /// Calls `ask` with this query behind a boundary in which only `temp` is writable. `None` if
    /// that cannot be raised. It has a thread of its own, because confinement is for good.
    pub fn confine<T: Send>(
        &self,
        hidden: Vec<PathBuf>,
        kernel: Kernel,
        ask: impl FnOnce(&ProgramQuery) -> T + Send,
    ) -> Option<T> {
        let boundary = Boundary {
            write: vec![zapbox_base::paths::resolve(self.temp)],
            hidden,
            devices: ["/dev/null", "/dev/urandom"].map(PathBuf::from).into(),
            ..Boundary::default()
        };
        let work = || {
            let confined = zapbox_sandbox::confine_thread(&boundary, kernel).ok()?;
            let confined = Some(&confined);
            Some(ask(&ProgramQuery { confined, ..*self }))
        };
        let builder = thread::Builder::new();
        thread::scope(|scope| builder.spawn_scoped(scope, work).ok()?.join().ok()?)
    }

    /// What the program prints, whatever its status. `None` if it cannot start or takes too long.
    pub fn output(&self, args: &[&str], env: &[(&str, &OsStr)]) -> Option<String> {
        self.run(args, env, Command::stdout)
    }

    /// As [`ProgramQuery::output`], for its stderr.
    pub fn error_output(&self, args: &[&str], env: &[(&str, &OsStr)]) -> Option<String> {
        self.run(args, env, Command::stderr)
    }

    /// A path that starts with `/`, `~` or `$NAME`.
    pub fn place(&self, template: &str) -> Option<PathBuf> {
        super::owner::place(template, self.home, self.env)
    }

    /// The values of the variables whose names start and end so.
    pub fn values(&self, start: &str, end: &str) -> Vec<String> {
        let is_named = |name: &str| name.starts_with(start) && name.ends_with(end);
        let named = self
            .env
            .iter()
            .filter(|(name, _)| name.to_str().is_some_and(is_named));
        named
            .map(|(_, value)| value.to_string_lossy().into_owned())
            .collect()
    }

    fn run(
        &self,
        args: &[&str],
        env: &[(&str, &OsStr)],
        stream: fn(&mut Command, Stdio) -> &mut Command,
    ) -> Option<String> {
        // Not a pipe, which a child of the program could hold open past the deadline.
        let mut answer = tempfile::tempfile_in(self.temp).ok()?;
        let mut command = Command::new(self.program);
        command
            .args(args)
            // No project lies at or above it.
            .current_dir("/")
            .env_clear()
            .envs(self.env.iter().cloned())
            .envs(STAY_OFFLINE)
            .envs(SCRATCH.map(|name| (name, self.temp)))
            .envs(env.iter().copied());
        let mut command = self.confined?.command(command);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        let mut child = stream(&mut command, answer.try_clone().ok()?.into())
            .spawn()
            .ok()?;
        while child.try_wait().ok()?.is_none() {
            if Instant::now() >= self.deadline {
                let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
                let _ = child.wait();
                return None;
            }
            thread::sleep(LOOK_EVERY);
        }
        let mut text = String::new();
        answer.rewind().ok()?;
        answer.take(LONGEST_ANSWER).read_to_string(&mut text).ok()?;
        Some(text)
    }
}
