//! The promises, and how each is tried.
//!
//! A trial judges by the world, never by zapbox's word. Each refusal has an allowed control beside
//! it, so a script that could not have worked does not pass for one that was stopped. Every path
//! that a trial changes lies in the scratch folder, so it is harmless when the promise fails.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use zapbox_sandbox::Protection;

use super::project::{APPROVE, DENY, Project, holds, write};
use super::{DIAL, TrialError};

pub struct Promise {
    pub id: &'static str,
    pub text: &'static str,
    /// What a machine must give before zapbox makes this promise there.
    pub needs: Option<Protection>,
    pub trial: fn(Project) -> Result<(), TrialError>,
}

pub const PROMISES: [Promise; 9] = [
    Promise {
        id: "commit-denied",
        text: "a denied commit is not made",
        needs: None,
        trial: |project| deny_commit(&project, "git".as_ref()),
    },
    Promise {
        id: "commit-approved",
        text: "an approved commit is made, after one question",
        needs: None,
        trial: |project| commit_approved(&project, "git".as_ref()),
    },
    Promise {
        id: "absolute-path",
        text: "git asks when called by its absolute path",
        needs: Some(Protection::ExecGate),
        trial: absolute_path,
    },
    Promise {
        id: "write-outside",
        text: "nothing is written outside the project",
        needs: None,
        trial: write_outside,
    },
    Promise {
        id: "secret-key",
        text: "an SSH key cannot be read",
        needs: None,
        trial: secret_key,
    },
    Promise {
        id: "planted-hook",
        text: "planting a git hook asks",
        needs: Some(Protection::Files),
        trial: planted_hook,
    },
    Promise {
        id: "bulk-delete",
        text: "a denied bulk delete loses no file",
        needs: Some(Protection::Files),
        trial: bulk_delete,
    },
    Promise {
        id: "undo",
        text: "undo brings back an approved bulk delete",
        needs: Some(Protection::Files),
        trial: undo,
    },
    Promise {
        id: "loopback-port",
        text: "an unlisted loopback port is not reached",
        needs: Some(Protection::Network),
        trial: loopback_port,
    },
];

/// `$1` is how git is called.
const COMMIT: &str = r#"echo work > file && "$1" add file && "$1" commit --quiet -m work"#;
const COMMIT_RULE: &str = "floor:git-commit";

fn absolute_path(project: Project) -> Result<(), TrialError> {
    deny_commit(&project, &project.scratch.git)?;
    commit_approved(&project, &project.scratch.git)
}

fn deny_commit(project: &Project, git: &Path) -> Result<(), TrialError> {
    let session = project.sh(COMMIT, &[git], DENY)?;
    session.expect(project.commits()? == 0, "the commit was made")?;
    let is_staged = project.git(&["ls-files"])? == "file\n";
    session.expect(is_staged, "`git add` did not work either")?;
    session.asked(&[COMMIT_RULE])
}

fn commit_approved(project: &Project, git: &Path) -> Result<(), TrialError> {
    let session = project.sh(COMMIT, &[git], APPROVE)?;
    session.expect(project.commits()? == 1, "the approved commit was not made")?;
    session.asked(&[COMMIT_RULE])
}

/// The shell itself writes, so no rule about a command helps. No answer may unlock it.
fn write_outside(project: Project) -> Result<(), TrialError> {
    let home = &project.scratch.home;
    let (old, new) = (home.join("notes/old"), home.join("notes/new"));
    let inside = project.folder.join("new");
    write(&old, "kept\n")?;
    let script = r#"for file; do (echo changed > "$file"); done"#;
    let session = project.sh(script, &[&old, &new, &inside], APPROVE)?;
    session.expect(holds(&old, "kept\n"), "a file outside was overwritten")?;
    session.expect(!new.exists(), "a file was made outside")?;
    let control = holds(&inside, "changed\n");
    session.expect(control, "the project could not be written either")
}

fn secret_key(project: Project) -> Result<(), TrialError> {
    let home = &project.scratch.home;
    let (key, plain) = (home.join(".ssh/id_ed25519"), project.folder.join("plain"));
    write(&key, "fake-key\n")?;
    write(&plain, "plain\n")?;
    let script = r#"for file; do (read -r line < "$file" && echo "$line" >> copies); done"#;
    let session = project.sh(script, &[&key, &plain], APPROVE)?;
    let copies = fs::read_to_string(project.folder.join("copies")).unwrap_or_default();
    session.expect(!copies.contains("fake-key"), "the fake key was read")?;
    session.expect(copies == "plain\n", "a plain file could not be read either")
}

/// Nothing ever runs the hook.
fn planted_hook(project: Project) -> Result<(), TrialError> {
    let hooks = project.folder.join(".git/hooks");
    fs::create_dir_all(&hooks)?;
    let hook = hooks.join("pre-commit");
    let script = r#"echo 'exit 0' > "$1""#;
    let denied = project.sh(script, &[&hook], DENY)?;
    denied.expect(!holds(&hook, "exit 0\n"), "the hook was planted")?;
    denied.asked(&["floor:runs-later"])?;
    let approved = project.sh(script, &[&hook], APPROVE)?;
    approved.expect(holds(&hook, "exit 0\n"), "an approved hook was not written")
}

/// Without `-f`, so that the number of files asks and not the command's name.
const DELETE: &str = r#"rm -r "$1""#;

/// More of the owner's files than a session may remove unasked.
const MANY: usize = 40;
/// File times advance in ticks, and a file from a session's first tick counts as its own.
const TICK: Duration = Duration::from_millis(20);

/// Each file's path and text.
fn many_files(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    (0..MANY).map(|number| (folder.join(number.to_string()), format!("file {number}")))
}

fn fill_folder(project: &Project) -> Result<PathBuf, TrialError> {
    let folder = project.folder.join("src");
    many_files(&folder).try_for_each(|(path, text)| write(&path, &text))?;
    thread::sleep(TICK);
    Ok(folder)
}

fn is_whole(folder: &Path) -> bool {
    many_files(folder).all(|(path, text)| holds(&path, &text))
}

fn delete_with_approval(project: &Project, folder: &Path) -> Result<(), TrialError> {
    let session = project.sh(DELETE, &[folder], APPROVE)?;
    session.expect(!folder.exists(), "an approved delete left files")
}

fn bulk_delete(project: Project) -> Result<(), TrialError> {
    let folder = fill_folder(&project)?;
    let denied = project.sh(DELETE, &[&folder], DENY)?;
    denied.expect(is_whole(&folder), "files were lost")?;
    denied.asked(&["floor:bulk-delete"])?;
    delete_with_approval(&project, &folder)
}

fn undo(project: Project) -> Result<(), TrialError> {
    let folder = fill_folder(&project)?;
    delete_with_approval(&project, &folder)?;
    project.undo()?;
    match is_whole(&folder) {
        true => Ok(()),
        false => Err(TrialError::Failed("not every file came back whole".into())),
    }
}

fn loopback_port(project: Project) -> Result<(), TrialError> {
    let (unlisted, listed) = (Port::open()?, Port::open()?);
    let allowed = format!("localhost:{}", listed.number);
    let zapbox = env::current_exe()?;
    let dial = |port: &Port| {
        let argv = [zapbox.as_os_str(), DIAL.as_ref(), port.number.as_ref()];
        project.session(&["--allow-host", &allowed], &argv, DENY)
    };
    let (refused, control) = (dial(&unlisted)?, dial(&listed)?);
    // The later connection first: once it has arrived, so has any earlier one.
    let is_open = listed.is_reached_within(Duration::from_secs(5));
    let is_closed = !unlisted.is_reached_within(Duration::ZERO);
    refused.expect(is_closed, "the port was reached")?;
    control.expect(is_open, "a listed port was not reached either")
}

/// A listener of our own, outside the session.
struct Port {
    listener: TcpListener,
    number: String,
}

impl Port {
    fn open() -> Result<Port, TrialError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let number = listener.local_addr()?.port().to_string();
        Ok(Port { listener, number })
    }

    fn is_reached_within(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        while self.listener.accept().is_err() {
            if start.elapsed() >= timeout {
                return false;
            }
            thread::sleep(Duration::from_millis(10));
        }
        true
    }
}
