//! Did the agent type a command, or did a script run it?

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use zapbox_sandbox::Process;
use zapbox_sandbox::files::{Actor, Ancestor};

const MOST_CALLERS: usize = 256;

/// Programs whose first operand is the script that they run, by how their names start.
const INTERPRETERS: &[&str] = &["node", "bun", "deno", "python", "perl", "ruby"];

/// One process on the way from a command up to the monitor.
pub(super) struct Caller {
    pub argv: Vec<OsString>,
    pub program: Option<PathBuf>,
    pub started: SystemTime,
    pub sid: u32,
}

/// `pid` and its ancestors inside the session, nearest first. Empty if the line is broken.
pub(super) fn callers(mut pid: u32, monitor: u32) -> Vec<Caller> {
    let mut callers = Vec::new();
    while pid != monitor {
        match Process::find(pid) {
            Ok(process) if callers.len() < MOST_CALLERS => {
                callers.push(Caller {
                    argv: process.argv(),
                    program: process.program(),
                    started: process.started,
                    sid: process.sid,
                });
                pid = process.parent;
            }
            _ => return Vec::new(),
        }
    }
    callers
}

/// As [`callers`], also for the writer of a file that has ended since.
pub(super) fn callers_of(actor: &Actor) -> Vec<Caller> {
    let caller = |ancestor: &Ancestor| Caller {
        argv: ancestor.argv.clone(),
        program: ancestor.program.clone(),
        started: ancestor.process.started,
        sid: ancestor.process.sid,
    };
    actor.lineage().iter().map(caller).collect()
}

/// The outermost script or build tool between the agent and a command that runs `program`.
///
/// `None` means that the command was typed, which is the stricter reading.
pub(super) fn script<'a>(
    callers: &'a [Caller],
    agent: Option<&str>,
    program: &OsStr,
) -> Option<&'a Caller> {
    let below_agent = match agent {
        Some(agent) => {
            let root = callers.len().saturating_sub(1);
            &callers[..callers
                .iter()
                .position(|caller| caller.is_agent(agent))
                .unwrap_or(root)]
        }
        None => callers,
    };
    below_agent
        .iter()
        .rfind(|caller| !caller.passes_on(program))
}

/// Whether only shells and wrappers stand between the agent and the command that `callers` lead to.
pub(super) fn is_issued(callers: &[Caller], agent: Option<&str>) -> bool {
    // A broken line could hide the agent, and asking is the stricter reading.
    let Some((root, below_root)) = callers.split_last() else {
        return true;
    };
    if root.is_supervisor() {
        return false;
    }
    let is_agent = |caller: &&Caller| agent.is_some_and(|agent| caller.is_agent(agent));
    let mut between = below_root.iter().take_while(|caller| !is_agent(caller));
    // Between fork and exec, the caller is still a copy of its parent.
    between.all(|caller| caller.only_wraps() || caller.argv == root.argv)
}

/// Whether `callers` lead to the agent itself, not to a command that it runs. The session's root
/// is the agent, or its launcher, under any name.
pub(super) fn is_the_agent(callers: &[Caller], agent: &str) -> bool {
    let Some((root, below_root)) = callers.split_last() else {
        return false;
    };
    let keeps_shell = zapbox_agents::find(agent).is_some_and(|it| it.keeps_shell_for_commands());
    // An agent also runs git for its own housekeeping. Ancestry cannot tell that from a command,
    // since `bash -c 'git ...'` leaves no shell behind, but agents call `setsid` for each command.
    let is_housekeeping = |caller: &Caller| {
        let is_git = |name: &str| name == "git" || name.starts_with("git-remote-");
        // Some call it for their own git too, but their commands keep their shell.
        (caller.sid == root.sid || keeps_shell) && caller.names().any(is_git)
    };
    // What that git starts is housekeeping too: Claude Code's reaches its transport through a shell.
    let started = below_root.iter().rfind(|caller| !caller.is_agent(agent));
    started.is_none_or(is_housekeeping)
}

/// Whether what a program with these arguments starts is still the agent's own command.
pub(crate) fn issues_commands(argv: &[OsString], agent: Option<&str>) -> bool {
    let caller = Caller {
        argv: argv.to_vec(),
        program: None,
        started: SystemTime::UNIX_EPOCH,
        sid: 0,
    };
    caller.only_wraps() || agent.is_some_and(|agent| caller.is_agent(agent))
}

/// Whether zapbox is called by its own name, and so is no shim.
pub(crate) fn is_zapbox(argv: &[OsString]) -> bool {
    argv.first().and_then(|first| name_of(first)) == Some("zapbox")
}

impl Caller {
    /// The agent `pi` may also run as `pi.js` or `pi-linux-x64`, but `pip` is another program.
    fn is_agent(&self, agent: &str) -> bool {
        let mut endings = self.names().filter_map(|name| name.strip_prefix(agent));
        endings.any(|ending| ending.is_empty() || ending.starts_with(['.', '-']))
    }

    /// Whether this process adds no commands of its own to what it was told to run.
    fn passes_on(&self, program: &OsStr) -> bool {
        self.only_wraps() || self.names().any(|name| name == program) || self.is_supervisor()
    }

    fn only_wraps(&self) -> bool {
        self.argv.is_empty()
            || (self.is_shell() && self.script_file().is_none())
            || self.names().any(zapbox_policy::is_wrapper)
    }

    /// Until its first exec, the session's root is a copy of the supervisor.
    fn is_supervisor(&self) -> bool {
        std::env::args_os().eq(self.argv.iter().cloned())
    }

    /// What the process goes by: its first word, its program's file and its script's file.
    fn names(&self) -> impl Iterator<Item = &str> {
        let program = self.program.as_deref().map(Path::as_os_str);
        let words = [
            self.words().first().map(OsString::as_os_str),
            program,
            self.script_file(),
        ];
        words.into_iter().flatten().filter_map(name_of)
    }

    /// The argument list, without a leading `busybox`.
    fn words(&self) -> &[OsString] {
        match self.argv.as_slice() {
            [first, rest @ ..] if name_of(first) == Some("busybox") => rest,
            all => all,
        }
    }

    fn is_shell(&self) -> bool {
        let words = [self.words().first().map(Path::new), self.program.as_deref()];
        let mut names = words
            .into_iter()
            .flatten()
            .filter_map(|word| name_of(word.as_os_str()));
        names.any(zapbox_policy::is_shell)
    }

    fn script_file(&self) -> Option<&OsStr> {
        let (first, arguments) = self.words().split_first()?;
        if self.is_shell() {
            return shell_script(arguments);
        }
        let name = name_of(first)?;
        INTERPRETERS
            .iter()
            .find(|interpreter| name.starts_with(**interpreter))?;
        let is_operand = |word: &&OsString| !word.as_encoded_bytes().starts_with(b"-");
        arguments.iter().find(is_operand).map(OsString::as_os_str)
    }
}

/// The file that a shell runs. `None` if its commands come from `-c`, stdin or a terminal.
fn shell_script(arguments: &[OsString]) -> Option<&OsStr> {
    let mut words = arguments.iter();
    let file = loop {
        let word = words.next()?;
        match word.as_encoded_bytes() {
            b"-" | b"--" => break words.next()?,
            b"--rcfile" | b"--init-file" => drop(words.next()),
            b"--command" => return None,
            [b'-', b'-', ..] => {}
            [b'-', letters @ ..] if letters.contains(&b'c') || letters.contains(&b's') => {
                return None;
            }
            [b'-' | b'+', letters @ ..] => {
                // Each `o` takes a word, as in `-euo pipefail`.
                for _ in letters
                    .iter()
                    .filter(|letter| letter.eq_ignore_ascii_case(&b'o'))
                {
                    words.next();
                }
            }
            _ => break word,
        }
    };
    let is_stream = ["/dev/stdin", "/dev/fd", "/proc"]
        .iter()
        .any(|stream| Path::new(file).starts_with(stream));
    (!is_stream).then_some(file)
}

/// A file's name, without the dash that marks a login shell.
fn name_of(word: &OsStr) -> Option<&str> {
    Some(
        Path::new(word)
            .file_name()?
            .to_str()?
            .trim_start_matches('-'),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes command lines from the root down.
    fn line_of(lines: &[&str]) -> Vec<Caller> {
        let caller = |line: &&str| Caller {
            argv: line.split(' ').map(OsString::from).collect(),
            program: None,
            started: SystemTime::UNIX_EPOCH,
            sid: 0,
        };
        lines.iter().rev().map(caller).collect()
    }

    #[test]
    fn the_agent_issues_a_command_only_through_shells_and_wrappers() {
        let issues = |agent, lines: &[&str]| is_issued(&line_of(lines), agent);
        assert!(issues(
            Some("codex"),
            &["npx codex", "/v/codex", "bash -lc x", "timeout 5 x"]
        ));
        assert!(issues(None, &["python3 agent.py", "python3 agent.py"]));
        assert!(!issues(Some("codex"), &["codex", "bash -c x", "git fetch"]));
        assert!(!issues(None, &["bash", "make", "sh -c x"]));
        assert!(!issues(None, &["bash", "sh job.sh"]));
    }

    /// The script that `rm` has above it.
    fn script_above_rm(agent: Option<&str>, lines: &[&str]) -> Option<String> {
        let callers = line_of(lines);
        let script = script(&callers, agent, "rm".as_ref())?;
        script.argv.join(" ".as_ref()).into_string().ok()
    }

    #[test]
    fn shells_and_wrappers_pass_on_what_was_typed() {
        for between in [
            "/bin/bash -lc x",
            "-bash",
            "bash -euo pipefail -c x",
            "bash --rcfile rc -i",
            "sh -s x",
            "bash /dev/stdin",
            "busybox sh -c x",
            "/bin/ksh93 -c x",
            "yash -c x",
            "timeout 5 x",
            "xargs x",
            "/bin/sh /guard/rm -rf x",
        ] {
            assert_eq!(
                script_above_rm(None, &["bash", between, "rm -rf x"]),
                None,
                "{between}"
            );
        }
    }

    #[test]
    fn the_outermost_other_process_is_the_script() {
        for script in [
            "make clean",
            "sh ./configure -c",
            "bash -eo pipefail -- x.sh",
            "python3 -c x",
        ] {
            let callers = ["bash", script, "sh inner.sh", "sh -c x", "rm -rf x"];
            assert_eq!(script_above_rm(None, &callers).as_deref(), Some(script));
        }
    }

    #[test]
    fn a_known_agent_and_all_above_it_are_no_script() {
        let typed = [
            "npx codex",
            "node /bin/codex.js",
            "/v/codex-x86_64 exec",
            "bash -lc x",
            "rm",
        ];
        assert_eq!(script_above_rm(Some("codex"), &typed), None);
        assert_eq!(
            script_above_rm(Some("codex"), &["renamed", "bash -c x", "rm"]),
            None
        );
        assert_eq!(
            script_above_rm(None, &["renamed", "bash -c x", "rm"]).unwrap(),
            "renamed"
        );
        assert_eq!(
            script_above_rm(Some("codex"), &["codex", "make codex", "rm"]).unwrap(),
            "make codex"
        );
    }
}
