//! Did the agent type a command, or did a script run it?

use std::ffi::{OsStr, OsString};
use std::path::Path;

use zapbox_sandbox::Process;
use zapbox_sandbox::files::{Actor, Ancestor};

use super::Scratch;

const MOST_CALLERS: usize = 256;

/// Programs whose first operand is the script that they run, by how their names start.
const INTERPRETERS: &[&str] = &["node", "bun", "deno", "python", "perl", "ruby"];

/// The processes on the way from a command up to the monitor.
pub(crate) struct Lineage<'a> {
    /// Nearest first. Empty if the line is broken.
    pub callers: Vec<Ancestor>,
    agent: Option<&'a str>,
    root: Option<u32>,
    /// The supervisor's arguments. Until its first exec, the session's root has the same.
    supervisor: Vec<OsString>,
}

impl Scratch {
    pub(crate) fn lineage(&self, mut pid: u32) -> Lineage<'_> {
        let mut callers = Vec::new();
        while pid != self.monitor {
            let (Ok(process), ..MOST_CALLERS) = (Process::find(pid), callers.len()) else {
                return self.lineage_of(Vec::new());
            };
            let (argv, program) = (process.argv(), process.program());
            callers.push(Ancestor {
                process,
                argv,
                program,
            });
            pid = process.parent;
        }
        self.lineage_of(callers)
    }

    /// Explains a refusal to the program, and to the command that the agent gave, since build tools
    /// hide what their scripts print. The agent itself is not told: that would land in the middle of
    /// its screen. Returns whether anyone has got it.
    pub(crate) fn tell(&self, actor: &Actor, line: &str) -> bool {
        let lineage = self.lineage_of(actor.lineage().to_vec());
        let command = lineage.below_agent().last().map(|it| it.process);
        !lineage.is_the_agent() && actor.tell_up_to(command, line)
    }

    /// Whether this is the agent that the owner started, and no copy of it that a command has started.
    /// Agents call `setsid` for each command.
    pub(crate) fn is_first_agent(&self, actor: &Actor) -> bool {
        let callers = actor.lineage();
        let sid = |caller: Option<&Ancestor>| caller.map(|it| it.process.sid);
        sid(callers.first()) == sid(callers.last())
            && self.lineage_of(callers.to_vec()).is_the_agent()
    }

    /// The words in which the agent has asked for `path`. `None` if a program went there by itself,
    /// as a search or a build does.
    pub(crate) fn wording(&self, actor: &Actor, path: &Path) -> Option<Vec<OsString>> {
        let (lineage, name) = (self.lineage_of(actor.lineage().to_vec()), path.file_name()?);
        let command = lineage.command().or(lineage.callers.first())?;
        let name = name.to_string_lossy();
        let is_named = |word: &OsString| has_whole_name(&word.to_string_lossy(), &name);
        // One shell makes the redirections of many commands.
        let redirected = is_bare_shell(command).then(|| path.into());
        (command.argv.iter().any(is_named))
            .then(|| command.argv.iter().cloned().chain(redirected).collect())
    }

    pub(super) fn lineage_of(&self, callers: Vec<Ancestor>) -> Lineage<'_> {
        Lineage {
            callers,
            agent: self.agent.as_deref(),
            root: self.root.get().copied(),
            // The monitor is a fork of the supervisor.
            supervisor: Process::find(self.monitor).map_or(Vec::new(), |monitor| monitor.argv()),
        }
    }
}

impl Lineage<'_> {
    fn below_agent(&self) -> &[Ancestor] {
        let root = (self.callers.len()).saturating_sub(self.agent.is_some().into());
        let agent = (self.callers.iter()).position(|caller| is_agent(caller, self.agent));
        &self.callers[..agent.unwrap_or(root)]
    }

    /// The outermost script or build tool between the agent and a command that runs `program`.
    ///
    /// `None` means that the command was typed, which is the stricter reading.
    pub fn script(&self, program: &OsStr) -> Option<&Ancestor> {
        // These add no commands of their own to what they were told to run.
        let passes_on = |caller: &Ancestor| {
            only_wraps(caller)
                || names(caller).any(|name| name == program)
                || caller.argv == self.supervisor
        };
        self.below_agent().iter().rfind(|caller| !passes_on(caller))
    }

    /// The program that the agent has started, itself or through shells. `None` while there is only a shell.
    pub fn command(&self) -> Option<&Ancestor> {
        let root = &self.callers.last()?.argv;
        // Between fork and exec, a process is still a copy of its parent.
        let is_program = |it: &&Ancestor| it.argv != *root && !is_bare_shell(it);
        self.below_agent().iter().rfind(is_program)
    }

    /// Whether only shells and wrappers stand between the agent and the command.
    pub fn is_issued(&self) -> bool {
        // A broken line could hide the agent, and asking is the stricter reading.
        let Some((root, below_root)) = self.callers.split_last() else {
            return true;
        };
        let is_starting = !root.argv.is_empty() && root.argv == self.supervisor;
        let mut between = below_root.iter().take_while(|it| !is_agent(it, self.agent));
        // Between fork and exec, the caller is still a copy of its parent.
        !is_starting && between.all(|caller| only_wraps(caller) || caller.argv == root.argv)
    }

    /// Whether this is the agent itself, not a command that it runs. The session's root is the
    /// agent, or its launcher, under any name.
    pub fn is_the_agent(&self) -> bool {
        let (Some(agent), Some((root, below_root))) = (self.agent, self.callers.split_last())
        else {
            return false;
        };
        // The caller may be given by one of its threads.
        let is_root = |pid| {
            pid == root.process.pid
                || Path::new(&format!("/proc/{pid}/task/{}", root.process.pid)).exists()
        };
        if !self.root.is_none_or(is_root) {
            return false;
        }
        let keeps_shell =
            zapbox_agents::find(agent).is_some_and(|it| it.keeps_shell_for_commands());
        // An agent also runs git for its own housekeeping. Ancestry cannot tell that from a command,
        // since `bash -c 'git ...'` leaves no shell behind, but agents call `setsid` for each command.
        let is_housekeeping = |caller: &Ancestor| {
            let is_git = |name: &str| name == "git" || name.starts_with("git-remote-");
            // Some call it for their own git too, but their commands keep their shell.
            (caller.process.sid == root.process.sid || keeps_shell) && names(caller).any(is_git)
        };
        // What that git starts is housekeeping too: Claude Code's reaches its transport through a shell.
        let started = below_root.iter().rfind(|it| !is_agent(it, self.agent));
        started.is_none_or(is_housekeeping)
    }
}

/// Whether what this process starts is still the agent's own command.
pub(crate) fn issues_commands(caller: &Ancestor, agent: Option<&str>) -> bool {
    only_wraps(caller) || is_agent(caller, agent)
}

/// Whether zapbox is called by its own name, and so is no shim.
pub(crate) fn is_zapbox(argv: &[OsString]) -> bool {
    argv.first().and_then(name_of) == Some("zapbox")
}

/// The agent `pi` may also run as `pi.js` or `pi-linux-x64`, but `pip` is another program.
pub(super) fn is_agent(caller: &Ancestor, agent: Option<&str>) -> bool {
    // A launcher may start a script such as `node_modules/qwen-code/cli.js`.
    let script = script_file(caller).map(Path::new);
    let package = script.filter(|it| it.iter().any(|name| name == "node_modules"));
    let package = package.and_then(|it| it.parent()?.file_name()?.to_str());
    let mut endings = (names(caller).chain(package)).filter_map(|name| name.strip_prefix(agent?));
    endings.any(|ending| ending.is_empty() || ending.starts_with(['.', '-']))
}

pub(super) fn only_wraps(caller: &Ancestor) -> bool {
    caller.argv.is_empty() || is_bare_shell(caller) || names(caller).any(zapbox_policy::is_wrapper)
}

/// What the process goes by: its first word, its program's file and its script's file.
fn names(caller: &Ancestor) -> impl Iterator<Item = &str> {
    program_names(caller).chain(script_file(caller).and_then(name_of))
}

fn program_names(caller: &Ancestor) -> impl Iterator<Item = &str> {
    let first = words(caller).first().and_then(name_of);
    (first.into_iter()).chain(caller.program.as_ref().and_then(name_of))
}

/// The argument list, without a leading `busybox`.
fn words(caller: &Ancestor) -> &[OsString] {
    match caller.argv.as_slice() {
        [first, rest @ ..] if name_of(first) == Some("busybox") => rest,
        all => all,
    }
}

pub(super) fn is_shell(caller: &Ancestor) -> bool {
    program_names(caller).any(zapbox_policy::is_shell)
}

/// A shell that runs no script file.
pub(crate) fn is_bare_shell(caller: &Ancestor) -> bool {
    is_shell(caller) && script_file(caller).is_none()
}

/// Whether `text` holds `name`, and not just as part of a longer name.
fn has_whole_name(text: &str, name: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || "._-".contains(c);
    (text.match_indices(name)).any(|(at, _)| {
        !text[..at].ends_with(continues) && !text[at + name.len()..].starts_with(continues)
    })
}

fn script_file(caller: &Ancestor) -> Option<&OsString> {
    let (first, arguments) = words(caller).split_first()?;
    if is_shell(caller) {
        return shell_script(arguments);
    }
    let name = name_of(first)?;
    INTERPRETERS.iter().find(|it| name.starts_with(**it))?;
    (arguments.iter()).find(|word| !word.as_encoded_bytes().starts_with(b"-"))
}

/// The file that a shell runs. `None` if its commands come from `-c`, stdin or a terminal.
fn shell_script(arguments: &[OsString]) -> Option<&OsString> {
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
                for _ in letters.iter().filter(|it| matches!(it, b'o' | b'O')) {
                    words.next();
                }
            }
            _ => break word,
        }
    };
    let is_stream = ["/dev/stdin", "/dev/fd", "/proc"].map(|it| Path::new(file).starts_with(it));
    (!is_stream.contains(&true)).then_some(file)
}

/// A file's name, without the dash that marks a login shell.
fn name_of(word: &impl AsRef<Path>) -> Option<&str> {
    Some(word.as_ref().file_name()?.to_str()?.trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes command lines from the root down.
    fn line_of<'a>(agent: Option<&'a str>, lines: &[&str]) -> Lineage<'a> {
        let caller = |line: &&str| Ancestor {
            process: Process::find(std::process::id()).unwrap(),
            argv: line.split(' ').map(OsString::from).collect(),
            program: None,
        };
        Lineage {
            callers: lines.iter().rev().map(caller).collect(),
            agent,
            root: None,
            supervisor: vec!["zapbox".into(), "run".into()],
        }
    }

    #[test]
    fn the_agent_issues_a_command_only_through_shells_and_wrappers() {
        let issues = |agent, lines: &[&str]| line_of(agent, lines).is_issued();
        assert!(!issues(None, &["zapbox run"]));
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
        let callers = line_of(agent, lines);
        let script = callers.script("rm".as_ref())?;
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
