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

use super::files::{Files, lines, path_from, read_bounded};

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

pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

impl Plumbing {
    pub fn new(git_folder: &Path, files: &Files, objects_return: bool) -> io::Result<Self> {
        let git_folder = git_folder.canonicalize()?;
        // This fails if `objects` is a link, which git would follow.
        files.open_file(Path::new("objects"))?;
        let is_sha256 = lines(&files.now("config")?).any(|line| {
            let line = String::from_utf8_lossy(line).to_lowercase();
            line.replace([' ', '\t', '"'], "")
                .starts_with("objectformat=sha256")
        });
        // Memory comes first, because the disk may be full.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let git = Self {
            program: find_git(&git_folder, files)?,
            objects: git_folder.join("objects"),
            objects_return,
            scratch: scratch.map_err(cannot_write)?,
            id_length: if is_sha256 { 32 } else { 20 },
        };
        git.make_repository("files", "")?;
        if let Some(shallow) = files.now("shallow")? {
            git.write("files/shallow", &shallow)?;
        }
        Ok(git)
    }

    /// Makes a scratch repository, with these lines in its `[extensions]`.
    pub fn make_repository(&self, name: &str, extensions: &str) -> io::Result<()> {
        let format = if self.id_length == 32 {
            "sha256"
        } else {
            "sha1"
        };
        let config = format!(
            "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={format}\n{extensions}"
        );
        self.write(format!("{name}/config"), config.as_bytes())?;
        self.write(format!("{name}/HEAD"), b"ref: refs/heads/none\n")?;
        fs::create_dir_all(self.path(name).join("refs")).map_err(cannot_write)
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        let path = self.path(path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, bytes))
            .map_err(cannot_write)
    }

    pub fn run(&self, arguments: &str, input: &str) -> io::Result<Vec<u8>> {
        self.run_in("files", arguments, input)
    }

    /// Returns git's output. The arguments are split at spaces.
    pub fn run_in(&self, repository: &str, arguments: &str, input: &str) -> io::Result<Vec<u8>> {
        let mut stdin = tempfile::tempfile_in(&self.scratch)?;
        stdin
            .write_all(input.as_bytes())
            .and_then(|()| stdin.rewind())?;
        let mut child = Command::new(&self.program)
            .args(arguments.split(' '))
            .current_dir(&self.scratch)
            .env_clear()
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
            .env("GIT_DIR", self.path(repository))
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
