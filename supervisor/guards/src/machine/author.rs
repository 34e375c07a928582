//! Is an action the agent's own, or a program's? An `agent_only` rule speaks only about the first.
//!
//! A hook answers this exactly. Without one, the process tree does, and a doubt counts as the agent's.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use zapbox_policy::{Policy, Ruling, is_file_tool};
use zapbox_sandbox::Process;
use zapbox_sandbox::files::{Actor, Ancestor};

use super::Scratch;
use super::lineage::{is_agent, is_bare_shell, is_shell, is_zapbox, only_wraps};

impl Scratch {
    /// Whether the agent typed `argv`, which `caller` is about to become. `was_shell` knows the
    /// shells that have since become their last command.
    pub(crate) fn is_typed(
        &self,
        caller: Process,
        argv: &[OsString],
        was_shell: impl Fn(Process) -> bool,
    ) -> bool {
        let lineage = self.lineage(caller.pid);
        let (callers, name) = (&lineage.callers, self.agent.as_deref());
        let Some(root) = callers.last() else {
            return true;
        };
        // What a shim starts is its own lookup of an alias.
        let Some((between, agent)) = self
            .up_to_agent(callers)
            .filter(|_| !callers[1..].iter().any(is_shim))
        else {
            return false;
        };
        if is_starting_script(&callers[0]) {
            return false;
        }
        let in_shell = between.iter().any(is_bare_shell)
            || (callers.iter().take(between.len() + 1)).any(|it| was_shell(it.process));
        if in_shell || is_bare_shell(agent) {
            return true;
        }
        let next = Ancestor {
            process: caller,
            argv: argv.into(),
            program: None,
        };
        // The session's first process is still becoming the agent, or the agent starts itself again.
        if callers.len() == 1 || is_agent(&next, name) {
            return false;
        }
        // A built-in agent gives each command a shell or a `setsid`, and its servers neither.
        let is_own_work = name
            .and_then(zapbox_agents::find)
            .is_some_and(|it| caller.sid == root.process.sid || it.keeps_shell_for_commands());
        // The shell that carries a command is not that command.
        is_shell(agent) || !(is_own_work || is_bare_shell(&next))
    }

    /// Whether these are the words that the owner gave to `zapbox run`.
    pub(crate) fn is_session_command(&self, argv: &[OsString]) -> bool {
        // The monitor is a fork of the supervisor.
        Process::find(self.monitor).is_ok_and(|monitor| monitor.argv().ends_with(argv))
    }

    /// Drops the `agent_only` rulings about a file, unless it is the agent, its shell or a typed
    /// tool such as `sed` that acts. An agent with a hook has shown its own edits there.
    pub(crate) fn drop_agent_only(
        &self,
        rulings: &mut Vec<Ruling>,
        policy: &Policy,
        actor: &Actor,
    ) {
        let is_agents = || match (
            actor.lineage().split_first(),
            self.up_to_agent(actor.lineage()),
        ) {
            (None, _) => true,
            (Some(_), Some(([], agent))) => !self.hooked || is_shell(agent),
            (Some(_), Some(_)) => true,
            (Some((first, above)), None) => {
                is_file_tool(&first.argv) && self.up_to_agent(above).is_some()
            }
        };
        rulings.retain(|ruling| !policy.is_agent_only(ruling) || is_agents());
    }

    /// The processes below the agent, and the agent, if all of those are shells and wrappers.
    fn up_to_agent<'a>(&self, callers: &'a [Ancestor]) -> Option<(&'a [Ancestor], &'a Ancestor)> {
        let named = callers
            .iter()
            .find(|it| is_agent(it, self.agent.as_deref()));
        let is_git = |it: &&Ancestor| {
            it.argv
                .first()
                .is_some_and(|name| Path::new(name).ends_with("git"))
        };
        // The first process counts as the agent whatever it becomes, git aside, unless that is a shim.
        let agent = named.or(callers.last().filter(|it| !is_git(it) || is_shim(it)))?;
        // Between fork and exec, a child is still a copy of its parent.
        let between = &callers[..callers.iter().position(|it| it.argv == agent.argv)?];
        between.iter().all(only_wraps).then_some((between, agent))
    }
}

/// Whether this is the `env` of a `#!` line, to which the kernel gives the script's name.
fn is_starting_script(caller: &Ancestor) -> bool {
    let name = || fs::read(format!("/proc/{}/comm", caller.process.pid));
    (caller.argv.first()).is_some_and(|it| Path::new(it).ends_with("env"))
        && name().is_ok_and(|name| name != b"env\n")
}

fn is_shim(caller: &Ancestor) -> bool {
    let is_ours = caller
        .program
        .as_ref()
        .is_some_and(|it| it.ends_with("zapbox"));
    is_ours && !is_zapbox(&caller.argv)
}
