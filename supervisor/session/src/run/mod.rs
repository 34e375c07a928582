//! `zapbox run`: one session, at a terminal or in a script.

pub mod serve;

use std::ffi::OsString;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use zapbox_base::time::spoken;
use zapbox_base::{HostRule, Shown};
use zapbox_gate::Refusal;
use zapbox_gate::network::Mode;
use zapbox_sandbox::{FAILED, REFUSED, Terminal};

use crate::end::summary;
use crate::start::{Prepared, Started};
use crate::terminal::attend;
use crate::{Error, say, step};

/// The exit status when `--max-time` ends the session. It is that of `timeout`.
const OUT_OF_TIME: u8 = 124;

#[derive(Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub project: Option<PathBuf>,
    pub profile: Option<String>,
    pub probe_timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub max_time: Option<Duration>,
    pub direct_files: bool,
    pub asks_all: bool,
    pub approve: Vec<String>,
    pub fail_on_deny: bool,
    pub allow_write: Vec<PathBuf>,
    pub allow_read: Vec<PathBuf>,
    pub env: Vec<String>,
    pub net: Option<Mode>,
    pub allow_host: Vec<HostRule>,
    pub allow_socket: Vec<PathBuf>,
    pub require_full: bool,
    pub no_sandbox: bool,
    pub quiet: bool,
    /// The agent gets its first prompt later, over ACP.
    pub awaits_prompt: bool,
}

/// Runs the agent to its end and returns its exit status. Call it before starting any thread.
pub fn run(options: &Options) -> Result<u8, Error> {
    let prepared = Prepared::new(options, zapbox_store::new_id())?;
    let plan = &prepared.plan;
    let program = plan.locate(
        &options.program,
        plan.profile
            .agent
            .as_ref()
            .and_then(|agent| agent.install.as_deref()),
    )?;
    let mut environment = prepared.environment()?;
    let (args, hooked) = plan.arguments(options, &mut environment)?;
    let command = plan.command(program, args, environment);
    let (terminal, pty) = Terminal::open()
        .map_err(step("open a pty for the agent"))?
        .unzip();
    if !options.quiet && pty.as_ref().is_some_and(|pty| pty.stdio[2]) {
        say(format!(
            "session {} in {}",
            plan.id,
            Shown::text(plan.project.as_os_str())
        ));
    }
    let Started {
        monitor,
        signals,
        gate,
        plan,
        linked,
    } = prepared.start(command, hooked, pty, None)?;
    if linked {
        serve::keep_served(plan.id.clone()).map_err(step("watch over `zapbox serve`"))?;
    }
    let status = attend(
        monitor,
        terminal,
        signals,
        &gate,
        linked.then_some(plan.grace),
    )
    .map_err(step("attend to the agent"));
    let exceeded = options.max_time.filter(|_| gate.is_out_of_time());
    if let Some(time) = exceeded.map(spoken) {
        let notice = format!("the session was ended because it reached --max-time {time}");
        say(&notice);
        gate.tell_phone(&notice);
    }
    let refusals = gate.refusals();
    let refusals: Vec<&Refusal> = refusals
        .iter()
        .filter(|refusal| !refusal.is_routine)
        .collect();
    let status = status.map(|status| {
        if exceeded.is_some() {
            OUT_OF_TIME
        } else if options.fail_on_deny && (gate.refused_any() || !refusals.is_empty()) {
            REFUSED
        } else {
            status
        }
    });
    if !options.quiet {
        summary::print(&gate, &refusals);
    }
    let recorded = thread::scope(|scope| {
        // Removing a folder can wait for the disk. If no thread starts, the folder is dropped here.
        let _ = thread::Builder::new().spawn_scoped(scope, || drop(plan.runtime));
        let closed = gate.close(*status.as_ref().unwrap_or(&FAILED));
        closed.and(plan.retention.prune(&gate))
    });
    // The agent's status matters more to the caller than a failure to record it.
    if let Err(cause) = recorded {
        say(cause);
    }

    status
}
