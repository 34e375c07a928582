//! `zapbox run`: one session, in the order that its parts must start.

use std::ffi::OsString;

use std::path::{Path, PathBuf};
use std::time::Duration;

use zapbox_gate::network::Mode;
use zapbox_gate::world::Scratch;
use zapbox_gate::{Files, Gate, Refusal, Setup};
use zapbox_policy::{HostRule, Shown};
use zapbox_sandbox::{FAILED, Launch, Protection, REFUSED, Terminal};

use zapbox_store::Journal;

use crate::attend::{Signals, attend};
use crate::plan::Plan;
use crate::{Error, advance, known, open_store, phone, protection, relays, say, step, summary};

#[derive(Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub project: Option<PathBuf>,
    pub profile: Option<String>,
    pub probe_timeout: Option<Duration>,
    pub grace: Option<Duration>,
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
}

/// Runs the agent to its end and returns its exit status. Call it before starting any thread.
pub fn run(options: &Options) -> Result<u8, Error> {
    let kernel = protection::check(options)?;
    let mut plan = Plan::make(options)?;
    let policy = plan.policy();
    advance::announce(&options.approve, &policy)?;
    let relays = (!options.no_sandbox)
        .then(|| relays::open(&mut plan))
        .transpose()
        .map_err(step("open the relays for git and gh"))?;
    let (command, hooked) = plan.command(options, &policy, kernel)?;
    plan.profile.notices.iter().for_each(say);
    // Bound before the fork, because the agent's rules name the socket.
    let socket = zapbox_sandbox::listen_for_peers(&plan.runtime.socket())
        .map_err(step("make the gate's socket"))?;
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
    let signals = Signals::catch().map_err(step("catch signals"))?;
    let brokered = !options.no_sandbox && !options.direct_files && kernel.gives(Protection::Files);
    let journal = brokered
        .then(|| Journal::create(&plan.folders.state, &plan.id, &plan.project, plan.undo_cap))
        .transpose()?;
    let boundary = (!options.no_sandbox).then(|| plan.boundary(journal.as_ref()));
    let held = zapbox_sandbox::spawn(Launch {
        command,
        kernel,
        boundary,
        pty,
        runtime: plan.runtime.folder.clone(),
    })?;

    // The store opens while the agent confines itself. If it cannot, the agent is never released.
    let store = open_store()?;
    let agent = plan.profile.agent.as_ref().map(|agent| agent.name.clone());
    let program = Path::new(&options.program)
        .file_name()
        .unwrap_or(&options.program);
    let name = agent
        .clone()
        .unwrap_or_else(|| program.to_string_lossy().into_owned());
    let bell = store.begin_session(&plan.id, &name, &plan.project, options.asks_all)?;
    let scratch = Scratch {
        temp: plan.runtime.temp(),
        project: plan.project.clone(),
        build_output: plan.profile.build_output.clone(),
        session_start: plan.runtime.born,
        monitor: held.monitor_pid(),
        areas: held.areas(),
        agent,
    };
    let linked = store.is_linked();
    let grace = linked.then(|| {
        if terminal.is_some() {
            plan.grace
        } else {
            Duration::ZERO
        }
    });
    let answerable = terminal.is_some() || linked || options.probe_timeout.is_some();
    let probe_timeout = answerable.then_some(plan.probe_timeout);
    // Before the agent is released, since it can write the settings that name its hosts.
    let known = known::hosts(&plan, options, kernel);
    let gate = Gate::open(Setup {
        session: plan.id.clone(),
        policy,
        scratch,
        store,
        state: plan.folders.state.clone(),
        bell,
        socket,
        probe_timeout,
        grace,
        asks_all: options.asks_all,
        approved: options.approve.clone(),
        exec_gate: kernel.listener,
        hooked,
        relays,
        network: plan.network.setup(&plan.folders, held.peers(), known),
        files: journal.map(|journal| Files::new(journal, &plan.profile, &plan.project)),
    })
    .map_err(step("open the gate"))?;

    let monitor = held.release(gate.clone())?;
    if linked {
        phone::keep_served(plan.id.clone()).map_err(step("watch over `zapbox serve`"))?;
    }
    let status = attend(
        monitor,
        terminal,
        signals,
        &gate,
        linked.then_some(plan.grace),
    )
    .map_err(step("attend to the agent"));
    let refusals = gate.refusals();
    let refusals: Vec<&Refusal> = refusals
        .iter()
        .filter(|refusal| !refusal.is_routine)
        .collect();
    let status = status.map(|status| {
        if options.fail_on_deny && (gate.refused_any() || !refusals.is_empty()) {
            REFUSED
        } else {
            status
        }
    });
    if !options.quiet {
        summary::print(&gate, &refusals);
    }
    // The agent's status matters more to the caller than a failure to record it.
    if let Err(cause) = gate.close(*status.as_ref().unwrap_or(&FAILED)) {
        say(cause);
    }
    zapbox_store::journal::prune(&plan.folders.state, plan.undo_keep);
    status
}
