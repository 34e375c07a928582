//! Puts the guards in front of the gate, and gives each the facts that it needs.

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::{io, thread};

use zapbox_base::OWN_REMOVALS;
use zapbox_config::File;
use zapbox_gate::{Checkpoint, Gate, SaveDenial};
use zapbox_guards::machine::Scratch;
use zapbox_guards::{
    CallableAgents, CommandGuard, CredentialGuard, FileGuard, FileSetup, Layers, Listener,
    NetworkGuard, OwnBranch, ReadGuard, Refusals, Relays, Removals, RunawayGuard, network,
};
use zapbox_policy::RuleId;
use zapbox_undo::Journal;

use crate::Error;
use crate::plan::Plan;

/// What the guards are made of, besides the plan.
pub(super) struct Parts {
    pub scratch: Scratch,
    pub layers: Layers,
    pub network: network::Setup,
    pub journal: Option<Arc<Journal>>,
    pub socket: UnixListener,
    pub relays: Option<Relays>,
    pub agents: CallableAgents,
    /// Whether the host of a conversation gives the prompts, and so begins each turn itself.
    pub has_host: bool,
    pub own_branch: Option<OwnBranch>,
}

/// The guards that the sandbox and the session call. The others only run on their threads.
#[derive(Clone)]
pub struct Guards {
    pub commands: Arc<CommandGuard>,
    /// `None` without the file broker.
    pub files: Option<Arc<FileGuard>>,
    /// `None` unless reads are brokered.
    pub reads: Option<Arc<ReadGuard>>,
    pub network: Arc<NetworkGuard>,
    pub refusals: Arc<Refusals>,
}

impl Guards {
    pub(super) fn start(gate: &Gate, plan: &Plan, parts: Parts) -> io::Result<Guards> {
        let (scratch, state) = (Arc::new(parts.scratch), plan.context.folders.state.clone());
        let refusals = Refusals::new(gate.handle(), scratch.clone(), &plan.profile);
        let network = NetworkGuard::new(
            gate.handle(),
            scratch.clone(),
            refusals.clone(),
            parts.network,
        );
        let reads = (plan.brokers_reads).then(|| {
            ReadGuard::new(
                gate.handle(),
                scratch.clone(),
                &plan.profile,
                plan.loans.clone(),
            )
        });
        let files = parts.journal.map(|journal| {
            let (context, disposable) = (plan.context.clone(), plan.disposable.clone());
            let save_disposable = Box::new(move |folder: &Path| {
                let folder = folder.to_str().ok_or("its name is not UTF-8")?.to_owned();
                let saved = File::user(&context).append("undo.disposable", &[folder]);
                saved.map_err(|cause| cause.to_string())
            });
            let setup = FileSetup {
                journal,
                reads: reads.clone(),
                refusals: refusals.clone(),
                own_branch: parts.own_branch,
                disposable,
                save_disposable,
            };
            FileGuard::new(gate.handle(), scratch.clone(), &plan.profile, setup)
        });
        let context = plan.context.clone();
        let removals = Removals {
            scratch: scratch.clone(),
            files: files.clone(),
            save_own: Box::new(move || {
                let saved = File::user(&context).append("rules.approve", &[OWN_REMOVALS.into()]);
                saved.map_err(|cause| cause.to_string())
            }),
        };
        let commands = CommandGuard::new(
            gate.handle(),
            scratch.clone(),
            parts.layers,
            network.last_line(),
            refusals.clone(),
            removals,
        );
        let gh_logins = parts.relays.as_ref().map_or(&[][..], |it| &it.gh_logins);
        let listener = Listener {
            credentials: CredentialGuard::new(
                gate.handle(),
                scratch.clone(),
                network.clone(),
                state.clone(),
                gh_logins,
                parts.agents,
            ),
            socket: parts.socket,
            relays: parts.relays,
            commands: commands.clone(),
            network: network.clone(),
            turns: files.clone().filter(|_| !parts.has_host),
        };
        thread::Builder::new().spawn(move || listener.serve())?;
        let mut writable = vec![plan.project.clone(), plan.runtime.temp()];
        writable.extend_from_slice(&plan.profile.write);
        let gate = gate.handle();
        // Now, since no thread can start once processes have run out.
        thread::Builder::new()
            .spawn(move || RunawayGuard { gate, scratch }.watch(writable, &state))?;
        Ok(Guards {
            commands,
            files,
            reads,
            network,
            refusals,
        })
    }

    /// Finishes the journal and records the session's end, which denies whatever still waits.
    pub fn close(&self, gate: &Gate, exit_status: u8) -> Result<(), Error> {
        self.network.await_refresh();
        self.files.iter().for_each(|it| it.set_aside_all());
        let finished = self
            .files
            .as_ref()
            .map(|it| it.journal().finish())
            .transpose();
        gate.close(exit_status, finished.as_ref().ok().copied().flatten())?;
        Ok(finished.map(drop)?)
    }
}

pub(super) fn checkpoint(journal: Option<Arc<Journal>>) -> Checkpoint {
    Box::new(move |label| match &journal {
        Some(journal) => journal.checkpoint(label).1.map_err(|it| it.to_string()),
        None => Ok(()),
    })
}

/// A host is denied in every project, as it would be allowed. A place to read is denied in this one.
pub(super) fn save_denial(plan: &Plan) -> SaveDenial {
    let (context, project) = (plan.context.clone(), plan.project.clone());
    Box::new(move |ruling| {
        let place = ruling.scope.place.to_str().ok_or("its name is not UTF-8")?;
        let saved = match &ruling.scope.destination {
            Some(host) => File::user(&context).append("network.deny", &[host.to_string()]),
            None if ruling.rule == RuleId::NETWORK => {
                File::user(&context).append("sandbox.closed_sockets", &[place.to_owned()])
            }
            // A no about a secret value has been remembered already.
            None if ruling.scope.place.starts_with(&project) => Ok(()),
            None if place.contains(['*', '?']) => return Err("no rule can spell its name".into()),
            None => {
                let below = if ruling.scope.place.is_dir() {
                    "/**"
                } else {
                    ""
                };
                let rule = format!("Read({place}{below})");
                File::user_for(&context, &project).append("rules.never", &[rule])
            }
        };
        saved.map_err(|cause| cause.to_string())
    })
}
