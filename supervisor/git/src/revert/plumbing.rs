//! Runs the machine's git in a scratch repository that shares only the real one's objects, so that
//! the real settings, hooks and remotes are never read.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{fs, sync::mpsc, thread};

use tempfile::{TempDir, tempdir_in};
use zapbox_base::{Context, WritableFolders};

use super::files::{Files, path_from, read_bounded};
use crate::config;
use crate::refs::{is_id, is_zero};

/// A FIFO among the objects would make git wait for ever.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct Plumbing {
    program: PathBuf,
    objects: PathBuf,
    objects_return: bool,
    scratch: TempDir,
    /// The length of an object's id, in bytes.
    pub id_length: usize,
    /// For the reflog.
    pub now: SystemTime,
}

impl Plumbing {
    pub fn new(
        context: &Context,
        git_folder: &Path,
        files: &Files,
        objects_return: bool,
    ) -> io::Result<Self> {
        let git_folder = git_folder.canonicalize()?;
        // This fails if `objects` is a link, which git would follow.
        files.open_file(Path::new("objects"))?;
        let text = files.now("config")?.unwrap_or_default();
        let settings = config::parse(&String::from_utf8_lossy(&text))
            .unwrap_or_else(|malformed| malformed.readable);
        let format = (settings.iter()).rfind(|it| it.name() == "extensions.objectformat");
        let (format, id_length) = match format.and_then(|it| it.value.as_deref()) {
            Some("sha256") => ("sha256", 32),
            _ => ("sha1", 20),
        };
        // Memory comes first, because the disk may be full.
        let scratch = tempdir_in("/dev/shm").or_else(|_| tempdir_in(&context.temp));
        let git = Self {
            program: find_git(context, &git_folder, files)?,
            objects: git_folder.join("objects"),
            objects_return,
            scratch: scratch.map_err(cannot_write)?,
            id_length,
            now: context.clock.now(),
        };
        let config =
            format!("[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={format}\n");
        git.write("config", config.as_bytes())?;
        git.write("HEAD", b"ref: refs/heads/none\n")?;
        fs::create_dir(git.path("refs")).map_err(cannot_write)?;
        if let Some(shallow) = files.now("shallow")? {
            git.write("shallow", &shallow)?;
        }
        Ok(git)
    }

    /// A file of the scratch repository.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        fs::write(self.path(name), bytes).map_err(cannot_write)
    }

    /// Returns git's output. The arguments are split at spaces.
    pub fn run(&self, arguments: &str, input: &str) -> io::Result<Vec<u8>> {
        fs::write(self.path("input"), input)?;
        let mut child = Command::new(&self.program)
            .args(arguments.split(' '))
            .current_dir(&self.scratch)
            .env_clear()
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
            .env("GIT_DIR", self.scratch.path())
            .env("GIT_OBJECT_DIRECTORY", &self.objects)
            .stdin(fs::File::open(self.path("input"))?)
            .stdout(Stdio::piped())
            .stderr(fs::File::create(self.path("errors"))?)
            .spawn()?;
        let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
        thread::spawn(move || stdout.map(|it| sender.send(read_bounded(it))));
        let output = receiver.recv_timeout(TIME_LIMIT);
        let output = output.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        if output.is_err() {
            child.kill()?;
        }
        let cause = match (child.wait()?.success(), output) {
            (true, Ok(output)) => return Ok(output),
            (_, Err(cause)) => cause.to_string().into_bytes(),
            _ => read_bounded(fs::File::open(self.path("errors"))?)?,
        };
        let cause = String::from_utf8_lossy(cause.trim_ascii());
        Err(io::Error::other(format!(
            "`git {arguments}` failed: {cause}"
        )))
    }

    /// Those of these ids whose objects are gone. The id of zeros names none, so is not missing.
    pub fn missing<'a>(
        &self,
        ids: impl Iterator<Item = &'a String>,
    ) -> io::Result<BTreeSet<String>> {
        let ids = ids.filter(|it| is_id(it) && !is_zero(it));
        let input = String::from_iter(ids.flat_map(|it| [it, "\n"]));
        if input.is_empty() || self.objects_return {
            return Ok(BTreeSet::new());
        }
        let output = self.run("cat-file --batch-check", &input)?;
        let output = String::from_utf8_lossy(&output);
        let missing = output.lines().filter_map(|it| it.strip_suffix(" missing"));
        Ok(missing.map(str::to_owned).collect())
    }
}

fn cannot_write(cause: io::Error) -> io::Error {
    let text = format!("cannot write a scratch repository: {cause}");
    io::Error::new(cause.kind(), text)
}

/// Passes over any git in the repository or its work trees, where a session could have put one.
fn find_git(context: &Context, git_folder: &Path, files: &Files) -> io::Result<PathBuf> {
    let dot_gits = git_folder.ancestors().filter(|it| it.ends_with(".git"));
    let mut writable = vec![git_folder.to_owned()];
    writable.extend(dot_gits.filter_map(Path::parent).map(Path::to_owned));
    for worktree in files.list(Path::new("worktrees"))? {
        let pointer = files.now(worktree.join("gitdir"))?.unwrap_or_default();
        let dot_git = git_folder.join(&worktree).join(path_from(&pointer));
        writable.extend(dot_git.parent().and_then(|it| it.canonicalize().ok()));
    }
    WritableFolders::new(writable)
        .with_shared_temp(None)
        .safe_program("git".as_ref(), context.env.get("PATH"))
        .ok_or_else(|| io::Error::other("there is no git on PATH outside the work tree"))
}
