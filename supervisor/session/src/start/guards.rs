//! Puts the guards in front of the gate, and gives each the facts that it needs.

use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::{io, thread};

use zapbox_gate::{Checkpoint, Gate};
use zapbox_guards::machine::Scratch;
use zapbox_guards::{
    CallableAgents, CommandGuard, CredentialGuard, FileGuard, Layers, Listener, NetworkGuard,
    ReadGuard, Refusal, Relays, RunawayGuard, network,
};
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
}

/// The guards that the sandbox and the session call. The others only run on their threads.
pub struct Guards {
    pub commands: Arc<CommandGuard>,
    /// `None` without the file broker.
    pub files: Option<Arc<FileGuard>>,
    /// `None` unless reads are brokered.
    pub reads: Option<Arc<ReadGuard>>,
    pub network: Arc<NetworkGuard>,
}

impl Guards {
    pub(super) fn start(gate: &Gate, plan: &Plan, parts: Parts) -> io::Result<Guards> {
        let (scratch, state) = (Arc::new(parts.scratch), plan.context.folders.state.clone());
        let network = NetworkGuard::new(gate.handle(), scratch.clone(), parts.network);
        let last_line = network.last_line();
        let commands = CommandGuard::new(gate.handle(), scratch.clone(), parts.layers, last_line);
        let reads = (plan.brokers_reads)
            .then(|| ReadGuard::new(gate.handle(), scratch.clone(), &plan.profile));
        let files = parts.journal.map(|journal| {
            let (context, disposable) = (plan.context.clone(), plan.disposable.clone());
            let save = Box::new(move |folder: &Path| {
                let folder = folder.to_str().ok_or("its name is not UTF-8")?.to_owned();
                let saved =
                    zapbox_config::File::user(&context).append("undo.disposable", &[folder]);
                saved.map_err(|cause| cause.to_string())
            });
            FileGuard::new(
                gate.handle(),
                scratch.clone(),
                journal,
                reads.clone(),
                &plan.profile,
                disposable,
                save,
            )
        });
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
        })
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        (self.files.as_ref()).map_or_else(Vec::new, |files| files.refusals())
    }

    /// Finishes the journal and records the session's end, which denies whatever still waits.
    pub fn close(&self, gate: &Gate, exit_status: u8) -> Result<(), Error> {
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
