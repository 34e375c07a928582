//! Starts a session's parts, in the order that they must start, for a terminal and a chat alike.

mod diagnostics;
mod early_store;
mod guards;
mod ledger_event;
mod openings;

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use zapbox_base::{Context, Environment};
use zapbox_gate::{Gate, Redactor, Settings};
use zapbox_guards::machine::{self, Scratch};
use zapbox_guards::{Layers, OwnBranch, Pass, Relays};
use zapbox_policy::Policy;
use zapbox_sandbox::sockets::can_take_descriptors;
use zapbox_sandbox::{Kernel, Launch, Monitor, Pty, Signals};

use crate::environment::authority;
use crate::environment::java_store::JavaStore;
use crate::plan::{Plan, approvals, called, dotenv, protection, relays};
use crate::{Error, Options, Reporter, hosts, step, worktree};
use early_store::EarlyStore;
use ledger_event::start_event;

pub use guards::Guards;

/// A session that lacks only its agent's command.
pub struct Prepared<'a> {
    pub plan: Plan,
    options: &'a Options,
    kernel: Kernel,
    policy: Policy,
    relays: Option<Relays>,
    store: EarlyStore,
    java_store: Option<JavaStore>,
}

/// A session whose agent has been released.
pub struct Started {
    pub monitor: Monitor,
    pub signals: Signals,
    pub gate: Gate,
    pub guards: Guards,
    pub plan: Plan,
    /// Whether a chat is linked.
    pub linked: bool,
}

impl<'a> Prepared<'a> {
    pub fn new(
        context: &Context,
        options: &'a Options,
        id: String,
        report: Reporter,
    ) -> Result<Prepared<'a>, Error> {
        let store = EarlyStore::begin(context.clone());
        let level = crate::diagnostics::tracing_level(&context.env)?;
        let kernel = protection::check(&context.env, options)?;
        let mut plan = Plan::new(context, options, kernel, id, false, report)?;
        protection::announce(kernel, options, plan.network.is_open(), report)?;
        if cfg!(target_os = "macos") && !options.no_sandbox {
            dotenv::settle(&plan.project, &plan.profile.answers, options, report);
        }
        diagnostics::trace_to_file(&plan, level);
        if !kernel.listener && !plan.network.is_open() {
            plan.network.pass = Some(Pass::new().map_err(step("make the proxy's password"))?);
        }
        if kernel.listener && !plan.network.serves_network && !can_take_descriptors() {
            report(
                "pidfd_getfd is refused here, so a server that binds every address can be reached from the network",
            );
        }
        let (policy, mut java_store) = (plan.policy(), None);
        let mut variables = Environment(std::mem::take(&mut plan.profile.env));
        let (runtime, owner) = (&plan.runtime.folder, hosts::owner(&plan, &policy));
        if !plan.network.is_open() {
            let made =
                authority::prepare(&plan.id, runtime, owner, &plan.allow_env, &mut variables);
            let made = made.map_err(|cause| Error::Setting(format!("cannot save the session's certificate authority: {cause}; check that the disk with TMPDIR has room")))?;
            (plan.network.authority, java_store) = (Some(made.0), Some(made.1));
        } else if !options.no_sandbox {
            authority::prepare_without_proxy(runtime, &owner, &mut variables)
                .map_err(step("copy the certificates that your settings name"))?;
        }
        plan.profile.env = variables.0;
        approvals::announce(&options.approve, &policy, report)?;
        let relays = (!options.no_sandbox)
            .then(|| relays::open(&mut plan))
            .transpose()
            .map_err(step("open the relays for git and gh"))?;
        plan.profile.notices.iter().for_each(|it| report(it));
        Ok(Prepared {
            plan,
            options,
            kernel,
            policy,
            relays,
            store,
            java_store,
        })
    }

    pub fn environment(&self) -> Result<Environment, Error> {
        (self.plan).environment(self.options, &self.policy, self.kernel)
    }

    /// `hooked` says whether a hook will report the agent's calls. Call it before starting any thread.
    pub fn start(
        self,
        command: Command,
        hooked: bool,
        pty: Option<Pty>,
        pipes: Option<[OwnedFd; 3]>,
    ) -> Result<Started, Error> {
        let (mut plan, options, kernel) = (self.plan, self.options, self.kernel);
        let has_terminal = pty.is_some();
        // Bound before the fork, because the agent's rules name the socket.
        let socket = zapbox_sandbox::listen_for_peers(&plan.runtime.socket())
            .map_err(step("make the gate's socket"))?;
        // Its thread must be gone before signals are caught, and before the fork.
        let store = self.store.finish(&plan.context)?;
        let signals = Signals::catch().map_err(step("catch signals"))?;
        let journal = (plan.brokers_files)
            .then(|| {
                zapbox_undo::Journals(plan.context.folders.journals()).create(
                    &plan.id,
                    &plan.project,
                    plan.undo_cap,
                    &plan.context.clock,
                )
            })
            .transpose()?;
        let boundary = (!options.no_sandbox).then(|| {
            if cfg!(target_os = "macos") {
                crate::plan::seatbelt::boundary(&plan, &self.policy)
            } else {
                plan.boundary(journal.as_ref())
            }
        });
        let argv = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let argv: Vec<OsString> = argv.map(OsStr::to_owned).collect();
        let held = zapbox_sandbox::spawn(Launch {
            command,
            pipes,
            kernel,
            boundary,
            pty,
            runtime: plan.runtime.folder.clone(),
        })?;

        // The session is recorded while the agent confines itself. If it cannot be, the agent is never released.
        let agent = plan.profile.agent.as_ref().map(|agent| agent.name.clone());
        let program = Path::new(&options.program)
            .file_name()
            .unwrap_or(&options.program);
        let name = agent
            .clone()
            .unwrap_or_else(|| program.to_string_lossy().into_owned());
        let redactor = Redactor {
            secrets: plan.secret_values(),
            hashes: plan.ledger.hashes,
        };
        let start = start_event(&name, &plan, options, kernel, &self.policy, &redactor);
        let wakeup =
            store.begin_session(&plan.id, &name, &plan.project, options.asks_all, start)?;
        let scratch = Scratch {
            temp: plan.runtime.temp(),
            state: plan.context.folders.state.clone(),
            project: plan.project.clone(),
            build_output: plan.profile.build_output.clone(),
            session_start: plan.runtime.born,
            monitor: held.monitor_pid(),
            root: Default::default(),
            areas: held.areas(),
            agent,
            hooked,
            env: plan.context.env.clone(),
        };
        let linked = (options.chat.is_linked)(&store);
        let is_seen = has_terminal || options.called_as.is_some();
        let grace = linked.then_some(if is_seen { plan.grace } else { Duration::ZERO });
        let answerable = has_terminal || linked || options.probe_timeout.is_some();
        let probe_timeout = answerable.then_some(plan.probe_timeout);
        let default_hosts = hosts::default_hosts(&plan, &self.policy, kernel);
        let journal = journal.map(Arc::new);
        if let Some(journal) = journal.as_ref().filter(|_| plan.ledger.hashes) {
            journal.leave_out_messages();
        }
        let settings = Settings {
            policy: self.policy,
            clock: plan.context.clock.clone(),
            probe_timeout,
            grace,
            max_time: options.max_time,
            max_tokens: options.max_tokens,
            asks_all: options.asks_all,
            approved: plan.approved.clone(),
            awaits_prompt: options.awaits_prompt,
            stake: machine::stake,
            checkpoint: guards::checkpoint(journal.clone()),
            save_denial: guards::save_denial(&plan),
        };
        let gate = Gate::open(plan.id.clone(), store, wakeup, redactor, settings)
            .map_err(step("open the gate"))?;
        let parts = guards::Parts {
            scratch,
            layers: Layers {
                exec_gate: kernel.listener,
                hooked,
                shim: plan.zapbox.file.clone(),
            },
            network: plan.network.setup(
                &plan.context,
                &plan.profile,
                held.peers(),
                default_hosts,
                (plan.loans.clone(), plan.brokers_reads),
            ),
            journal,
            socket,
            relays: self.relays,
            agents: called::callable(&plan, options, probe_timeout, grace),
            has_host: options.awaits_prompt,
            own_branch: (options.worktree.as_ref())
                .and_then(|name| OwnBranch::new(&plan.project, &worktree::branch(name))),
        };
        let guards = Guards::start(&gate, &plan, parts).map_err(step("open the gate"))?;
        openings::serve(&gate, &guards, held.areas(), &plan, options, kernel)?;

        let files = guards.files.clone().map(|files| files as _);
        let monitor = held.release(guards.commands.clone(), files, guards.network.clone())?;
        // While the agent starts, so that it does not wait for this.
        self.java_store
            .into_iter()
            .for_each(JavaStore::fill_meanwhile);
        diagnostics::save_launch(&plan, &argv, gate.redactor());
        Ok(Started {
            monitor,
            signals,
            gate,
            guards,
            plan,
            linked,
        })
    }
}
