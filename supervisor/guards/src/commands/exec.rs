//! Commands that arrive through the exec gate.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use zapbox_gate::{RawAction, lock};
use zapbox_policy::Command;
use zapbox_sandbox::{Exec, ExecCall, ExecGate, Name, Process, UnconfinedJob};
use zapbox_store::ledger::Kind;

use super::{CommandGuard, Layer, Reading};

impl ExecGate for CommandGuard {
    fn shim(&self) -> &Path {
        &self.layers.shim
    }

    fn watches(&self, name: &OsStr) -> bool {
        self.posture_applies_to_commands() || self.gate.policy().watches(name)
    }

    fn admit_start(&self, starting: &dyn ExecCall, is_watched: bool, is_shim: bool) -> bool {
        (self.scratch.root).get_or_init(|| starting.process().map_or(0, |it| it.pid));
        // A hook reports the agent's commands, and tells them from its housekeeping.
        if self.layers.hooked {
            return true;
        }
        let Some(process) = starting.process() else {
            return false;
        };
        let issued = lock(&self.issuers).note(process, is_shim, || starting.argv());
        // One that is watched is recorded with its verdict.
        let Some(argv) = issued.filter(|_| !is_watched) else {
            return true;
        };
        let action = RawAction::words(Kind::Command, argv);
        let asker = (|| true, |line: &str| starting.tell(line));
        let is_recorded = self.gate.record_routine(action, &starting.cwd(), &asker);
        if !is_recorded {
            lock(&self.issuers).take_back(process);
        }
        is_recorded
    }

    fn consider(self: Arc<Self>, exec: Exec) -> Option<UnconfinedJob> {
        let guard = Arc::clone(&self);
        self.workers.offer(move || {
            let Ok(caller) = Process::find(exec.pid) else {
                return;
            };
            let reading = |name| Reading {
                command: command(&exec, name),
                shown: called(&exec, name, &name.shown),
                is_interpreter: !name.inserted.is_empty(),
            };
            let readings: Vec<Reading> = exec.names.iter().map(reading).collect();
            let asker = (|| exec.call.is_waiting(), |line: &str| exec.call.tell(line));
            if guard.admits(&readings, Layer::ExecGate, caller, &asker) {
                exec.call.allow();
            } else {
                lock(&guard.issuers).take_back(caller);
            }
        })
    }
}

fn command(exec: &Exec, name: &Name) -> Command {
    let variable = |entry: &OsString| {
        let mut parts = entry.as_bytes().splitn(2, |byte| *byte == b'=');
        let mut next = || parts.next().map(|part| OsStr::from_bytes(part).to_owned());
        next().zip(next())
    };
    Command {
        argv: called(exec, name, &name.name),
        cwd: exec.cwd.clone(),
        env: exec.env.iter().filter_map(variable).collect(),
        aliases: Vec::new(),
    }
}

fn called(exec: &Exec, name: &Name, first: &OsString) -> Vec<OsString> {
    [std::slice::from_ref(first), &name.inserted, &exec.args].concat()
}
