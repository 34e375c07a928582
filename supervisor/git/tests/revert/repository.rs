//! A scratch repository, and a recorder that stands in for the journal.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use zapbox_base::{Context, Folders};
use zapbox_git::revert::{Changes, Content, Reversal, covers, plan};

/// `c NAME [TEXT]` writes the file NAME and commits it, with NAME as the message.
const HELPERS: &str =
    r#"c() { echo "${2:-$1}" >"$1" && git add "$1" && git commit -qm "$1" -- "$1"; }"#;

pub type Snapshot = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
pub struct Session(Changes);

impl Session {
    fn record(&mut self, before: &Snapshot, after: &Snapshot) {
        let mut paths = BTreeSet::from_iter(before.keys().chain(after.keys()).cloned());
        paths.retain(|it| before.get(it) != after.get(it));
        if paths.iter().any(|it| it.starts_with("refs")) {
            paths.insert("packed-refs".into());
        }
        for path in paths {
            let edit = (before.get(&path).cloned(), after.get(&path).cloned());
            let edits = self.0.entry(path).or_default();
            match edits.last_mut() {
                Some(last) if last.1 == edit.0 => last.1 = edit.1,
                _ => edits.push(edit),
            }
        }
    }
}

pub struct Repository {
    pub root: tempfile::TempDir,
    clock: Cell<u64>,
}

impl Repository {
    /// Has one commit on `main`, of the file `base`.
    pub fn new() -> Self {
        Self::with("git init -qb main; c base")
    }

    pub fn with(script: &str) -> Self {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
        let this = Self {
            root: tempfile::tempdir().unwrap(),
            clock: Cell::new(now - 10_000),
        };
        fs::create_dir(this.root.path().join("work")).unwrap();
        this.run(script);
        this
    }

    pub fn git_folder(&self) -> PathBuf {
        self.root.path().join("work/.git")
    }

    fn attempt(&self, script: &str) -> Output {
        self.clock.set(self.clock.get() + 1);
        let mut command = Command::new("sh");
        command
            .args(["-ec", &format!("{HELPERS}\n{script}")])
            .current_dir(self.root.path().join("work"));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
            command.env(
                format!("GIT_{role}_DATE"),
                format!("{} +0000", self.clock.get()),
            );
        }
        command.output().unwrap()
    }

    /// Runs a script as the owner, and returns its output on one line.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let output = self.attempt(script);
        assert!(output.status.success(), "{script}: {output:?}");
        Vec::from_iter(String::from_utf8_lossy(&output.stdout).lines()).join(",")
    }

    #[track_caller]
    pub fn resume(&self, session: &mut Session, script: &str) {
        let before = self.snapshot();
        self.run(script);
        session.record(&before, &self.snapshot());
    }

    #[track_caller]
    pub fn session(&self, script: &str) -> Session {
        let mut session = Session::default();
        self.resume(&mut session, script);
        session
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut files, mut unseen) = (Snapshot::new(), vec![self.git_folder()]);
        while let Some(path) = unseen.pop() {
            let relative = path.strip_prefix(self.git_folder()).unwrap();
            if path.is_dir() && relative != Path::new("objects") {
                unseen.extend(path.read_dir().unwrap().map(|it| it.unwrap().path()));
            } else if path.is_file() && covers(relative) {
                files.insert(relative.into(), fs::read(&path).unwrap());
            }
        }
        files
    }

    pub fn plan(&self, session: &Session, force: bool) -> std::io::Result<Reversal> {
        self.plan_with_path(session, force, &std::env::var_os("PATH").unwrap())
    }

    pub fn plan_with_path(
        &self,
        session: &Session,
        force: bool,
        path: &OsStr,
    ) -> std::io::Result<Reversal> {
        let mut context = Context::bare(Folders::find().unwrap());
        context.env.set("PATH", path);
        plan(&context, &self.git_folder(), &session.0, force)
    }

    fn apply(&self, writes: &BTreeMap<PathBuf, Content>) {
        for (path, _) in writes.iter().filter(|it| it.1.is_none()) {
            fs::remove_file(self.git_folder().join(path)).unwrap();
        }
        for (path, bytes) in writes
            .iter()
            .filter_map(|it| Some((self.git_folder().join(it.0), it.1.as_ref()?)))
        {
            fs::remove_dir(&path).ok();
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    /// Also checks that planning changes nothing, that a second plan is empty, and `git fsck`.
    /// Returns the undo as a session of its own.
    #[track_caller]
    pub fn undo_with(&self, session: &Session, force: bool) -> (Reversal, Session) {
        let before = self.snapshot();
        let reversal = self.plan(session, force).unwrap();
        assert!(before == self.snapshot());
        self.apply(&reversal.writes);
        let again = self.plan(session, force).unwrap();
        assert_eq!(
            Vec::from_iter(again.writes.keys()),
            [""; 0].map(Path::new),
            "{:?}",
            again.summary
        );
        self.run("test ! -e .git/HEAD || git -c core.fsmonitor=false fsck --strict");
        let mut undo = Session::default();
        undo.record(&before, &self.snapshot());
        (reversal, undo)
    }

    #[track_caller]
    pub fn undo(&self, session: &Session) -> Reversal {
        self.undo_with(session, false).0
    }

    pub fn log(&self, revision: &str) -> String {
        self.run(&format!("git log --format=%s {revision} --"))
    }

    pub fn staged(&self) -> String {
        self.run("git diff --cached --name-status --no-renames")
            .replace('\t', " ")
    }

    pub fn branches(&self) -> String {
        self.run("git branch --format='%(HEAD)%(refname:short)'")
            .replace(' ', "")
    }
}

pub fn left(reversal: &Reversal) -> Vec<&str> {
    reversal.left.iter().map(|it| it.0.as_str()).collect()
}
