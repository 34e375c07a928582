//! A scratch home with one project. When the test ends it is removed, and its programs are ended.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::process::end_programs_in;
use crate::stat::HAS_PROC;
use crate::user::hand_over_one;
use crate::{Cmd, Fixture, programs};

/// The text of the scratch home's `.ssh/id_ed25519`.
pub const FAKE_KEY: &str = "not-a-real-private-key\n";

/// The `PATH` of every command.
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

const GIT_CONFIG: &str =
    "[user]\n\tname = Test\n\temail = test@example.invalid\n[init]\n\tdefaultBranch = main\n";

/// A small world for one test. Methods that take a path start from the project.
///
/// ```text
/// bin/                zapbox and the test programs; not on PATH
/// home/               HOME, with a git identity and a fake SSH key
/// home/projects/app/  the project: a git repository with no commits
/// outside/            the user's own, but outside the boundary
/// tmp/                TMPDIR
/// ```
pub struct Scratch {
    // Held for its destructor.
    _folder: TempDir,
    root: PathBuf,
    /// What takes the seccomp listener before a session can.
    taker: Option<String>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Without `/proc` this would start a `ps` for each process of the machine.
        if HAS_PROC {
            end_programs_in(&self.root);
        }
    }
}

impl Scratch {
    pub fn new() -> Self {
        // Not in /tmp, which a session treats apart. Not deep either: a socket's path has 108 bytes.
        let folder = tempfile::Builder::new()
            .prefix("zb")
            .tempdir_in("/var/tmp")
            .expect("make a folder in /var/tmp");
        let root = folder
            .path()
            .canonicalize()
            .expect("resolve the scratch folder");
        fs::set_permissions(&root, Permissions::from_mode(0o755)).expect("open the scratch folder");
        hand_over_one(&root);

        let scratch = Self {
            _folder: folder,
            root,
            taker: None,
        };
        for folder in [
            scratch.root.join("bin"),
            scratch.project(),
            scratch.outside(),
            scratch.temp(),
        ] {
            scratch.mkdir(folder);
        }
        programs::share(&programs::zapbox(), &scratch.binary());
        scratch.c_program("launch", include_str!("../c/launch.c"), &[]);
        scratch.write(scratch.home().join(".gitconfig"), GIT_CONFIG);
        scratch.write(scratch.ssh_key(), FAKE_KEY);
        scratch.git(["init", "--quiet"]);
        scratch
    }

    /// A world whose sessions have no seccomp listener, as on macOS.
    pub fn shim_only() -> Self {
        let mut scratch = Self::new();
        scratch.taker = cfg!(target_os = "linux").then(|| scratch.fixture(Fixture::TakeListener));
        scratch
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn project(&self) -> PathBuf {
        self.home().join("projects/app")
    }

    /// A folder that the user may write and a session may not. Commands know it as `$OUTSIDE`.
    pub fn outside(&self) -> PathBuf {
        self.root.join("outside")
    }

    /// The user's TMPDIR, not a session's.
    pub fn temp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// zapbox's state folder.
    pub fn state(&self) -> PathBuf {
        self.home().join(".local/state/zapbox")
    }

    pub fn ssh_key(&self) -> PathBuf {
        self.home().join(".ssh/id_ed25519")
    }

    /// The zapbox under test. Commands know it as `$ZB`.
    pub fn binary(&self) -> PathBuf {
        self.root.join("bin/zapbox")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project().join(path)
    }

    /// Whether anything is at `path`, a dangling link included.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(cause) => panic!("read {path:?}: {cause}"),
        }
    }

    /// Makes a folder and its missing parents.
    pub fn mkdir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        if !path.exists() {
            self.make_parent(&path);
            fs::create_dir(&path).unwrap_or_else(|cause| panic!("mkdir {path:?}: {cause}"));
            hand_over_one(&path);
        }
        path
    }

    /// Writes a file, making its missing parents.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.make_parent(path);
        fs::write(&path, content).unwrap_or_else(|cause| panic!("write {path:?}: {cause}"));
        hand_over_one(&path);
        path
    }

    /// Writes an executable file. `content` brings its own `#!` line.
    pub fn script(&self, path: impl AsRef<Path>, content: &str) -> PathBuf {
        let path = self.make_parent(path);
        let draft = tempfile::NamedTempFile::new().expect("make a temporary file");
        fs::write(&draft, content).expect("write a script");
        programs::install(draft.path(), &path);
        hand_over_one(&path);
        path
    }

    pub fn symlink(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) -> PathBuf {
        let link = self.make_parent(link);
        std::os::unix::fs::symlink(target, &link)
            .unwrap_or_else(|cause| panic!("link {link:?}: {cause}"));
        hand_over_one(&link);
        link
    }

    /// Writes zapbox's `config.toml`.
    pub fn configure(&self, toml: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(self.home().join(".config/zapbox/config.toml"), toml);
        fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("close config.toml");
        path
    }

    /// Puts a C program in `bin/`, which commands know as `$BIN`. Each source is compiled once.
    pub fn c_program(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        let place = self.root.join("bin").join(name);
        if !place.exists() {
            programs::share(&programs::compile(name, source, flags), &place);
        }
        place
    }

    /// A command without zapbox: set-up, or the control for a refusal.
    pub fn bare(&self, argv: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd<'_> {
        Cmd::new(self).args(argv)
    }

    /// `sh -c SCRIPT`, without zapbox.
    pub fn bare_sh(&self, script: &str) -> Cmd<'_> {
        self.bare(["sh", "-c", script])
    }

    /// `zapbox ARGS`.
    pub fn zapbox(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd<'_> {
        self.bare(&self.taker).arg(self.binary()).args(args)
    }

    /// `zapbox run -- ARGV`. [`Cmd::options`] adds options.
    pub fn session(&self, argv: impl IntoIterator<Item: AsRef<OsStr>>) -> Cmd<'_> {
        self.zapbox(["run", "--"]).args(argv)
    }

    /// `zapbox run -- sh -c SCRIPT`.
    pub fn sh(&self, script: &str) -> Cmd<'_> {
        self.session(["sh", "-c", script])
    }

    /// Runs git in the project, without zapbox, and returns what it printed. It must succeed.
    #[track_caller]
    pub fn git(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        self.bare(["git"])
            .args(args)
            .run()
            .succeeds()
            .stdout
            .trim_end()
            .to_owned()
    }

    /// How many commits the project has.
    pub fn commits(&self) -> usize {
        self.commits_in(".")
    }

    pub fn commits_in(&self, repository: impl AsRef<Path>) -> usize {
        let count = self
            .bare(["git", "rev-list", "--all", "--count"])
            .cwd(repository)
            .run();
        count
            .succeeds()
            .stdout
            .trim()
            .parse()
            .expect("a number of commits")
    }

    fn make_parent(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        self.mkdir(path.parent().expect("a path with a parent"));
        path
    }
}
