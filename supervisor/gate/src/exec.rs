//! Commands that arrive through the exec gate.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use zapbox_policy::Command;
use zapbox_sandbox::{Errand, Exec, ExecGate, Name, Process, Sighting};
use zapbox_store::ledger::Kind;

use crate::commands::{Layer, Reading};
use crate::record::Deed;
use crate::{Asker, Gate, lock};

impl ExecGate for Gate {
    fn shim(&self) -> &Path {
        &self.0.shim
    }

    fn watches(&self, name: &OsStr) -> bool {
        self.posture_applies_to_commands() || self.0.policy.watches(name)
    }

    fn witness(&self, sighting: &Sighting) -> bool {
        // A hook reports the agent's commands, and tells them from its housekeeping.
        if self.0.hooked {
            return true;
        }
        let Some(process) = sighting.process() else {
            return false;
        };
        let issued = lock(&self.0.issuers).note(process, sighting.is_shim, || sighting.argv());
        // One that is watched is recorded with its verdict.
        let Some(argv) = issued.filter(|_| !sighting.is_watched) else {
            return true;
        };
        let deed = Deed::words(Kind::Command, argv);
        let is_recorded = self.record_routine(deed, &sighting.cwd(), sighting);
        if !is_recorded {
            lock(&self.0.issuers).take_back(process);
        }
        is_recorded
    }

    fn consider(&self, exec: Exec) -> Option<Errand> {
        self.in_idle_thread(move |gate| {
            let Ok(caller) = Process::find(exec.pid) else {
                return;
            };
            let reading = |name| Reading {
                command: command(&exec, name),
                shown: called(&exec, name, &name.shown),
            };
            let readings: Vec<Reading> = exec.names.iter().map(reading).collect();
            if gate.admits(&readings, Layer::ExecGate, caller, &exec) {
                exec.allow();
            } else {
                lock(&gate.0.issuers).take_back(caller);
            }
        })
    }
}

impl Asker for Sighting<'_> {
    fn is_waiting(&self) -> bool {
        true
    }

    fn tell(&self, line: &str) {
        Sighting::tell(self, line);
    }
}

impl Asker for Exec {
    fn is_waiting(&self) -> bool {
        Exec::is_waiting(self)
    }

    fn tell(&self, line: &str) {
        Exec::tell(self, line);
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
