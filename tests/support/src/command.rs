//! A command to run in a scratch world, with a clean environment and none of the caller's terminal.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::{Answer, LIMIT, Outcome, PATH, Running, Scratch, Tty, user};

/// Made by [`Scratch::session`], [`Scratch::bare`] and their kin. It starts in the project.
#[derive(Clone)]
#[must_use = "a command does nothing until it is run"]
pub struct Cmd<'a> {
    pub(crate) scratch: &'a Scratch,
    pub(crate) argv: Vec<OsString>,
    pub(crate) input: Option<Vec<u8>>,
    pub(crate) limit: Duration,
    env: BTreeMap<OsString, OsString>,
    cwd: PathBuf,
    user: Option<u32>,
}

impl<'a> Cmd<'a> {
    pub(crate) fn new(scratch: &'a Scratch) -> Self {
        let empty = Self {
            scratch,
            argv: Vec::new(),
            input: None,
            limit: LIMIT,
            env: BTreeMap::new(),
            cwd: scratch.project(),
            user: user::stand_in(),
        };
        empty
            .env("PATH", PATH)
            .env("HOME", scratch.home())
            .env("TMPDIR", scratch.temp())
            .env("LANG", "C.UTF-8")
            .env("TERM", "xterm-256color")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("OUTSIDE", scratch.outside())
            .env("BIN", scratch.root().join("bin"))
            .env("ZB", scratch.binary())
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.argv
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Adds options of `zapbox run`, before the command.
    #[track_caller]
    pub fn options(mut self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let run = self
            .argv
            .iter()
            .position(|arg| arg == "run")
            .expect("a `zapbox run` command");
        self.argv.splice(
            run + 1..run + 1,
            options.into_iter().map(|option| option.as_ref().to_owned()),
        );
        self
    }

    /// Lets probes wait for an answer. With no terminal they would be denied at once.
    pub fn patient(self) -> Self {
        if self.argv.iter().any(|arg| arg == "--probe-timeout") {
            return self;
        }
        self.options(["--probe-timeout", "10m"])
    }

    /// Whether its probes wait for minutes, which is long enough for a test to see each of them.
    pub(crate) fn lets_probes_wait(&self) -> bool {
        let line = self.argv.join(" ".as_ref()).to_string_lossy().into_owned();
        let words = Vec::from_iter(line.split(' '));
        (words.windows(2)).any(|pair| pair[0] == "--probe-timeout" && pair[1].ends_with(['m', 'h']))
    }

    /// Has zapbox use no more of Landlock than an older kernel with this ABI offers.
    pub fn landlock_abi(self, abi: u32) -> Self {
        self.env("ZAPBOX_LANDLOCK_ABI", abi.to_string())
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.remove(name.as_ref());
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.cwd = self.scratch.path(folder);
        self
    }

    /// Pipes `input` to the command, in place of `/dev/null`.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Replaces [`LIMIT`] for each wait on this command.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Runs as whoever runs the tests, even if that is root.
    pub fn keep_user(mut self) -> Self {
        self.user = None;
        self
    }

    /// Runs to the end.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    /// Runs a session to the end, giving every probe the same answer.
    #[track_caller]
    pub fn answering(self, answer: Answer) -> Outcome {
        self.patient().spawn().finish_answering(|_| answer)
    }

    /// Starts in the background, with no terminal.
    pub fn spawn(self) -> Running<'a> {
        Running::start(self)
    }

    /// Starts on a new terminal of 24 rows and 80 columns.
    pub fn tty(self) -> Tty<'a> {
        self.tty_sized(24, 80)
    }

    pub fn tty_sized(self, rows: u16, columns: u16) -> Tty<'a> {
        Tty::start(self, rows, columns)
    }

    /// The command itself, with no launcher and no time limit, for measuring it.
    pub fn plain(&self) -> Command {
        let mut command = self.prepare(&self.argv[0]);
        command.args(&self.argv[1..]);
        command
    }

    /// The command behind `c/launch.c`, which makes it the leader of a new session.
    pub(crate) fn launched(&self, flags: &[&str]) -> Command {
        let mut command = self.prepare(self.scratch.root().join("bin/launch").as_os_str());
        command.args(flags).args(&self.argv);
        command
    }

    fn prepare(&self, program: &OsStr) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.cwd);
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        command
    }
}
