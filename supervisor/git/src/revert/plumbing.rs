//! Runs the machine's git in a scratch repository that shares only the real one's objects, so that
//! the real settings, hooks and remotes are never read.

use std::collections::BTreeSet;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, sync::mpsc, thread};

use tempfile::TempDir;

use zapbox_base::WritableFolders;

use super::files::{Files, path_from, read_bounded};
use crate::config;
use crate::refs::is_id;

/// A FIFO among the objects would make git wait for ever.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct Plumbing {
    program: PathBuf,
    objects: PathBuf,
    objects_return: bool,
    scratch: TempDir,
    /// The length of an object's id, in bytes.
    pub id_length: usize,
}

impl Plumbing {
    pub fn new(git_folder: &Path, files: &Files, objects_return: bool) -> io::Result<Self> {
        let git_folder = git_folder.canonicalize()?;
        // This fails if `objects` is a link, which git would follow.
        files.open_file(Path::new("objects"))?;
        let text = files.now("config")?.unwrap_or_default();
        let settings = config::parse(&String::from_utf8_lossy(&text))
            .unwrap_or_else(|malformed| malformed.readable);
        let format = settings
            .iter()
            .rfind(|it| it.name() == "extensions.objectformat");
        let is_sha256 = format.is_some_and(|it| it.value.as_deref() == Some("sha256"));
        // Memory comes first, because the disk may be full.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let git = Self {
            program: find_git(&git_folder, files)?,
            objects: git_folder.join("objects"),
            objects_return,
            scratch: scratch.map_err(cannot_write)?,
            id_length: if is_sha256 { 32 } else { 20 },
        };
        let format = if is_sha256 { "sha256" } else { "sha1" };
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
        let mut stdin = tempfile::tempfile_in(&self.scratch)?;
        stdin
            .write_all(input.as_bytes())
            .and_then(|()| stdin.rewind())?;
        let mut child = Command::new(&self.program)
            .args(arguments.split(' '))
            .current_dir(&self.scratch)
            .env_clear()
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
            .env("GIT_DIR", self.scratch.path())
            .env("GIT_OBJECT_DIRECTORY", &self.objects)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(fs::File::create(self.path("errors"))?)
            .spawn()?;
        let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
        thread::spawn(move || stdout.map(|it| sender.send(read_bounded(it))));
        let output = receiver
            .recv_timeout(TIME_LIMIT)
            .unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        if output.is_err() {
            child.kill()?;
        }
        let cause = match (child.wait()?.success(), output) {
            (true, Ok(output)) => return Ok(output),
            (_, Err(cause)) => cause.to_string(),
            _ => {
                String::from_utf8_lossy(&read_bounded(fs::File::open(self.path("errors"))?)?).into()
            }
        };
        Err(io::Error::other(format!(
            "`git {arguments}` failed: {}",
            cause.trim()
        )))
    }

    /// Those of these ids whose objects are gone. The id of zeros names none, so is not missing.
    pub fn missing(
        &self,
        ids: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> io::Result<BTreeSet<String>> {
        let ids = ids
            .into_iter()
            .filter(|it| is_id(it.as_ref()) && it.as_ref().contains(|it| it != '0'));
        let input: String = ids.map(|it| it.as_ref().to_owned() + "\n").collect();
        if input.is_empty() || self.objects_return {
            return Ok(BTreeSet::new());
        }
        let output = self.run("cat-file --batch-check", &input)?;
        let output = String::from_utf8_lossy(&output);
        Ok(output
            .lines()
            .filter_map(|it| it.strip_suffix(" missing"))
            .map(str::to_owned)
            .collect())
    }
}

fn cannot_write(cause: io::Error) -> io::Error {
    io::Error::new(
        cause.kind(),
        format!("cannot write a scratch repository: {cause}"),
    )
}

/// Passes over any git in the repository or its work trees, where a session could have put one.
fn find_git(git_folder: &Path, files: &Files) -> io::Result<PathBuf> {
    let dot_gits = git_folder.ancestors().filter(|it| it.ends_with(".git"));
    let mut writable = vec![git_folder.to_owned()];
    writable.extend(dot_gits.filter_map(Path::parent).map(Path::to_owned));
    for worktree in files.list(Path::new("worktrees"))? {
        let dot_git = git_folder.join(&worktree).join(path_from(
            &files.now(worktree.join("gitdir"))?.unwrap_or_default(),
        ));
        writable.extend(dot_git.parent().and_then(|it| it.canonicalize().ok()));
    }
    WritableFolders::new(writable)
        .with_shared_temp(None)
        .safe_program("git".as_ref(), env::var_os("PATH").as_deref())
        .ok_or_else(|| io::Error::other("there is no git on PATH outside the work tree"))
}
