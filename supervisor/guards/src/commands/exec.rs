//! Commands that arrive through the exec gate.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use zapbox_gate::{RawAction, lock};
use zapbox_policy::Command;
use zapbox_sandbox::{Exec, ExecGate, Name, Process, StartingProgram, UnconfinedJob};
use zapbox_store::ledger::Kind;

use super::{CommandGuard, Layer, Reading};

impl ExecGate for CommandGuard {
    fn shim(&self) -> &Path {
        &self.layers.shim
    }

    fn watches(&self, name: &OsStr) -> bool {
        self.posture_applies_to_commands() || self.gate.policy().watches(name)
    }

    fn admit_start(&self, starting: &StartingProgram) -> bool {
        // A hook reports the agent's commands, and tells them from its housekeeping.
        if self.layers.hooked {
            return true;
        }
        let Some(process) = starting.process() else {
            return false;
        };
        let issued = lock(&self.issuers).note(process, starting.is_shim, || starting.argv());
        // One that is watched is recorded with its verdict.
        let Some(argv) = issued.filter(|_| !starting.is_watched) else {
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

    fn consider(&self, exec: Exec) -> Option<UnconfinedJob> {
        let guard = self.this.upgrade()?;
        self.workers.offer(move || {
            let Ok(caller) = Process::find(exec.pid) else {
                return;
            };
            let reading = |name| Reading {
                command: command(&exec, name),
                shown: called(&exec, name, &name.shown),
            };
            let readings: Vec<Reading> = exec.names.iter().map(reading).collect();
            let asker = (|| exec.is_waiting(), |line: &str| exec.tell(line));
            if guard.admits(&readings, Layer::ExecGate, caller, &asker) {
                exec.allow();
            } else {
                lock(&guard.issuers).take_back(caller);
            }
        })
    }
}

fn command(exec: &Exec, name: &Name) -> Command {
    let variable = |entry: &OsString| {
        let (name, value) = entry
            .as_bytes()
            .split_at(entry.as_bytes().iter().position(|byte| *byte == b'=')?);
        Some((
            OsStr::from_bytes(name).to_owned(),
            OsStr::from_bytes(&value[1..]).to_owned(),
        ))
    };
    Command {
        argv: called(exec, name, &name.name),
        cwd: exec.cwd.clone(),
        env: exec.env.iter().filter_map(variable).collect(),
        aliases: Vec::new(),
    }
}

fn called(exec: &Exec, name: &Name, first: &OsString) -> Vec<OsString> {
    [first]
        .into_iter()
        .chain(&name.inserted)
        .chain(&exec.args)
        .cloned()
        .collect()
}
