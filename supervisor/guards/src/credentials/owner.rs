//! The owner's own programs and settings. Nothing that the session can write has a say in them.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use zapbox_base::{Environment, Shown, WritableFolders};
use zapbox_gate::GateHandle;

use super::CredentialGuard;

/// Long enough to unlock a keyring.
const TOOL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_OUTPUT: u64 = 1 << 20;
/// No prompt, and no repository whose configuration could name a program.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_DIR", "/dev/null"),
    ("GIT_ASKPASS", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
];

/// Git's settings from the machine's and the owner's files, in git's order.
pub(super) struct GitSettings(Vec<(String, String)>);

/// One of the owner's programs, set to run outside the boundary: in the owner's environment,
/// from a neutral folder, with no terminal. It is killed if the calling thread ends first.
pub(super) fn owners_program(
    gate: &GateHandle,
    env: &Environment,
    name: &OsStr,
) -> io::Result<Command> {
    let writable = writable_folders(gate);
    let path = writable.safe_path(env.get("PATH"));
    let program = writable.safe_program(name, Some(&path)).ok_or_else(|| {
        let name = Shown::text(name);
        io::Error::other(format!("{name} is not installed outside the boundary"))
    })?;
    let mut command = Command::new(program);
    command.current_dir("/").env("PATH", path);
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_CONFIG", "GPG_TTY"] {
        command.env_remove(name);
    }
    zapbox_sandbox::detach(&mut command);
    Ok(command)
}

/// What a detached program printed, if it succeeded in time. Its errors may quote a secret, and are dropped.
pub(crate) fn output_of(mut command: Command, input: &str) -> Option<String> {
    command.stderr(Stdio::null());
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut tool = command.spawn().ok()?;
    let (mut stdin, stdout) = tool.stdin.take().zip(tool.stdout.take())?;
    let (input, (sender, receiver)) = (input.to_owned(), mpsc::channel());
    let _ = thread::Builder::new().spawn(move || {
        let _ = stdin.write_all(input.as_bytes());
        drop(stdin);
        let mut output = String::new();
        let read = stdout.take(LONGEST_OUTPUT).read_to_string(&mut output);
        sender.send(read.ok().map(|_| output))
    });
    let output = receiver.recv_timeout(TOOL_TIMEOUT).ok().flatten();
    if output.is_none() {
        // It leads a group of its own, with its helpers.
        let _ = killpg(Pid::from_raw(tool.id() as i32), Signal::SIGKILL);
    }
    let succeeded = tool.wait().is_ok_and(|status| status.success());
    output.filter(|_| succeeded)
}

fn writable_folders(gate: &GateHandle) -> WritableFolders {
    WritableFolders::following(&gate.policy().places().writable).with_shared_temp(None)
}

impl CredentialGuard {
    pub(super) fn owners_program(&self, name: &OsStr) -> io::Result<Command> {
        owners_program(&self.gate, &self.scratch.env, name)
    }

    pub(super) fn ask_tool(&self, name: &str, args: &[&str], input: &str) -> Option<String> {
        let mut command = self.owners_program(name.as_ref()).ok()?;
        command.args(args).envs(UNATTENDED);
        output_of(command, input)
    }

    /// Whether the session can change neither this path nor where it leads.
    pub(super) fn is_owners(&self, path: &Path) -> bool {
        path.exists() && !writable_folders(&self.gate).could_change(path)
    }

    /// Expands a leading `~/`, as the owner's git would.
    pub(super) fn at_home(&self, path: &str) -> PathBuf {
        let home = self.scratch.env.get("HOME").map(Path::new);
        let home = home.unwrap_or(&self.gate.policy().places().home);
        (path.strip_prefix("~/")).map_or(path.into(), |rest| home.join(rest))
    }

    /// The repository around `cwd` only decides which `includeIf` sections hold.
    pub(super) fn owners_git_settings(&self, cwd: &Path) -> io::Result<GitSettings> {
        let git_folder = (cwd.ancestors().map(|top| top.join(".git"))).find(|it| it.exists());
        let mut settings = Vec::new();
        for scope in ["--system", "--global"] {
            if scope == "--system" && self.scratch.env.get("GIT_CONFIG_NOSYSTEM").is_some() {
                continue;
            }
            let output = self
                .owners_program("git".as_ref())?
                .args(["config", scope, "--includes", "--show-origin", "-z", "-l"])
                .envs(git_folder.iter().map(|folder| ("GIT_DIR", folder)))
                .stdin(Stdio::null())
                .output()?;
            let text = String::from_utf8_lossy(&output.stdout);
            let fields: Vec<&str> = text.split('\0').collect();
            for [origin, setting] in fields.as_chunks().0 {
                let file = origin.strip_prefix("file:").map(PathBuf::from);
                if file.is_some_and(|file| self.is_owners(&file)) {
                    let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
                    settings.push((key.to_owned(), value.to_owned()));
                }
            }
        }
        Ok(GitSettings(settings))
    }
}

impl GitSettings {
    /// `key` is in lower case.
    pub fn get(&self, key: &str) -> Option<&str> {
        let last = self.0.iter().rfind(|(name, _)| name == key);
        last.map(|(_, value)| value.as_str())
    }

    /// What each `insteadOf` and `pushInsteadOf` would make of a URL.
    pub fn rewritings(&self, url: &str) -> impl Iterator<Item = String> {
        (self.0.iter()).filter_map(move |(key, start)| zapbox_git::rewritten(url, key, start))
    }
}
