//! The ways to run a command that are compared.

use std::env;
use std::path::PathBuf;

use serde_json::json;
use zapbox_test_support::{Cmd, PATH, Scratch};

use crate::measure::time;

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Bare,
    Bubblewrap,
    Codex,
    Landstrip,
    Nono,
    /// util-linux's `script`: no sandbox, only a relay between two terminals.
    Script,
    Srt,
    Zapbox,
    /// zapbox with `--reads direct`.
    ReadsDirect,
}

/// Filled by `.ci/install-peers`, and searched before the system's folders.
const INSTALLED: &str = "/var/tmp/zapbox-ci/peers/bin:/var/tmp/zapbox-ci/agents/bin";

/// The nearest that bubblewrap has to a session: only the project is writable, and outside
/// processes and the terminal are out of reach.
const BUBBLEWRAP: &str =
    "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-pid --new-session --die-with-parent";

impl Runner {
    pub const ALL: [Self; 9] = [
        Self::Bare,
        Self::Bubblewrap,
        Self::Codex,
        Self::Landstrip,
        Self::Nono,
        Self::Script,
        Self::Srt,
        Self::Zapbox,
        Self::ReadsDirect,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Bubblewrap => "bubblewrap",
            Self::Codex => "codex",
            Self::Landstrip => "landstrip",
            Self::Nono => "nono",
            Self::Script => "script",
            Self::Srt => "srt",
            Self::Zapbox => "zapbox",
            Self::ReadsDirect => "direct",
        }
    }

    /// The peers that no target is set against. They get only a share of a row's time.
    pub fn is_rationed(self) -> bool {
        matches!(self, Self::Codex | Self::Landstrip | Self::Nono | Self::Srt)
    }

    pub fn command<'a>(self, scratch: &'a Scratch, argv: &[&str]) -> Cmd<'a> {
        let peer =
            |args: &[&str]| (scratch.bare([self.name()]).args(args)).env("PATH", search_path());
        let line = shlex::try_join(argv.iter().copied()).expect("a command with no NUL");
        let (project, policy) = (scratch.project(), self.policy_file(scratch));
        match self {
            Self::Bare => scratch.bare(argv),
            Self::Bubblewrap => (scratch.bare(BUBBLEWRAP.split(' ')).arg("--bind"))
                .args([&project, &project])
                .args(argv),
            Self::Codex => peer(&["sandbox", "-P", ":workspace", "--"]).args(argv),
            Self::Landstrip => peer(&["run", "--policy"]).arg(policy).arg("--").args(argv),
            Self::Nono => peer(&["run", "--allow-cwd", "--allow", ".", "--"]).args(argv),
            Self::Script => scratch.bare(["script", "-qec", &line, "/dev/null"]),
            Self::Srt => peer(&["--settings"]).arg(policy).args(["-c", &line]),
            Self::Zapbox => scratch.session(argv),
            Self::ReadsDirect => scratch.session(argv).options(["--reads", "direct"]),
        }
    }

    /// Runs once, which also makes whatever the runner keeps in its home.
    pub fn try_out(self, scratch: &Scratch, offline: bool) -> Result<(), String> {
        if self.is_rationed() {
            if !env::split_paths(&search_path()).any(|it| it.join(self.name()).exists()) {
                return Err("it is not installed; see .ci/install-peers".to_owned());
            }
            if !offline {
                return Err("it is run only offline, and a network namespace needs root".to_owned());
            }
            self.write_policy(scratch);
        }
        time(self.command(scratch, &["true"]).plain()).map(drop)
    }

    fn policy_file(self, scratch: &Scratch) -> PathBuf {
        scratch.outside().join(format!("{}.json", self.name()))
    }

    /// The least that lets the rows run, for the peers that take a file.
    fn write_policy(self, scratch: &Scratch) {
        let network = match self {
            Self::Landstrip => json!({}),
            Self::Srt => json!({"allowedDomains": [], "deniedDomains": []}),
            _ => return,
        };
        let files = json!({"allowWrite": [scratch.project(), "/dev/null"], "denyWrite": [], "denyRead": []});
        let policy = json!({"filesystem": files, "network": network});
        scratch.write(self.policy_file(scratch), policy.to_string());
    }

    /// Only a peer may fail.
    pub fn leave_out(self, why: &str) {
        assert!(
            !matches!(self, Self::Bare | Self::Zapbox | Self::ReadsDirect),
            "{}: {why}",
            self.name()
        );
        println!("  {:10} left out: {why}", self.name());
    }
}

fn search_path() -> String {
    format!("{INSTALLED}:{PATH}")
}

/// Moves the benchmark into a network with only loopback, and returns whether it could.
#[cfg(target_os = "linux")]
pub fn go_offline() -> bool {
    use nix::sched::{CloneFlags, unshare};

    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        return false;
    }
    let mut raise = std::process::Command::new("ip");
    raise.args(["link", "set", "lo", "up"]);
    time(raise).expect("raise loopback with iproute2's ip");
    true
}

#[cfg(not(target_os = "linux"))]
pub fn go_offline() -> bool {
    false
}
