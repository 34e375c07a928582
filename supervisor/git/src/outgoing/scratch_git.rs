//! The owner's git, in an empty repository that only borrows the real one's objects. The real
//! settings, hooks and remotes are never read.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::invalid;
use crate::GitFolder;

const ENVIRONMENT: [(&str, &str); 5] = [
    ("GIT_DIR", "."),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ALLOW_PROTOCOL", "file"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // A small delta can stand for a huge object.
    ("GIT_ALLOC_LIMIT", "1g"),
];

pub struct Tools<'a> {
    /// Gives the owner's git, with a `PATH`, set to lead a process group of its own.
    pub git: &'a dyn Fn() -> io::Result<Command>,
    /// For temporary files, out of the session's reach.
    pub folder: &'a Path,
}

pub(super) struct ScratchGit<'a> {
    tools: &'a Tools<'a>,
    folder: TempDir,
    /// A FIFO among the objects would make git wait for ever.
    deadline: Instant,
    /// `sha1` or `sha256`.
    pub format: &'static str,
}

/// Ends with all that it has started, at the deadline or when it is dropped.
pub(super) struct Running {
    pub child: Child,
    watcher: Option<(Sender<()>, JoinHandle<()>)>,
}

impl<'a> ScratchGit<'a> {
    /// `id` is any id of the repository, and tells its format.
    pub fn new(
        tools: &'a Tools,
        real: Option<&GitFolder>,
        id: &str,
        time: Duration,
    ) -> io::Result<ScratchGit<'a>> {
        let git = ScratchGit {
            tools,
            folder: TempDir::with_prefix_in("push-", tools.folder)?,
            deadline: Instant::now() + time,
            format: if id.len() == 64 { "sha256" } else { "sha1" },
        };
        for folder in ["refs", "objects/info", "objects/pack"] {
            fs::create_dir_all(git.path(folder))?;
        }
        if let Some(objects) = real.map(|it| it.common.join("objects")) {
            let line = objects.as_os_str().as_encoded_bytes();
            fs::write(git.path("objects/info/alternates"), line)?;
        }
        fs::write(git.path("HEAD"), "ref: refs/heads/none\n")?;
        git.configure("").map(|()| git)
    }

    pub fn configure(&self, settings: &str) -> io::Result<()> {
        let core =
            "[core]\nrepositoryformatversion=1\nbare\ncommitGraph=false\nbigFileThreshold=64m";
        // An older git knows only one format, and refuses the setting.
        let format = match self.format {
            "sha256" => "[extensions]\nobjectformat=sha256",
            _ => "",
        };
        fs::write(self.path("config"), format!("{core}\n{format}\n{settings}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn start(&self, args: &[&str], input: impl Into<Stdio>) -> io::Result<Running> {
        let mut git = (self.tools.git)()?;
        let path = git.get_envs().find(|(name, _)| *name == "PATH");
        let path = path.and_then(|(_, value)| Some(("PATH", value?.to_owned())));
        git.env_clear().envs(path).envs(ENVIRONMENT);
        git.args(args).current_dir(&self.folder).stdin(input);
        let mut running = Running {
            child: git.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?,
            watcher: None,
        };
        let (group, (sender, dropped)) = (Pid::from_child(&running.child), mpsc::channel());
        let time = self.deadline.saturating_duration_since(Instant::now());
        let watcher = thread::Builder::new().spawn(move || {
            let _ = dropped.recv_timeout(time);
            let _ = kill_process_group(group, Signal::KILL);
        })?;
        running.watcher = Some((sender, watcher));
        Ok(running)
    }

    /// What git has printed by its end. The caller judges by that, since git's status is not kept.
    pub fn run(&self, args: &[&str], input: impl Into<Stdio>) -> io::Result<String> {
        let (mut git, mut output) = (self.start(args, input)?, String::new());
        if let Some(mut stdout) = git.child.stdout.take() {
            stdout.read_to_string(&mut output)?;
        }
        match Instant::now() < self.deadline {
            true => Ok(output),
            false => Err(invalid("it takes too long to read")),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Before the wait, so that the group's number cannot have gone to another.
        if let Some((sender, watcher)) = self.watcher.take() {
            drop(sender);
            let _ = watcher.join();
        }
        let _ = (self.child.kill(), self.child.wait());
    }
}
