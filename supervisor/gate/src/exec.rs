//! Commands that arrive through the exec gate.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use zapbox_policy::Command;
use zapbox_sandbox::{Exec, ExecGate, Process};

use crate::{Asker, Gate};

impl ExecGate for Gate {
    fn watches(&self, name: &OsStr) -> bool {
        self.0.policy.watches(name)
    }

    fn consider(&self, exec: Exec) {
        self.in_thread(move |gate| {
            let Ok(caller) = Process::find(exec.pid) else {
                return;
            };
            // A program may act on any of its names, so it must pass under each.
            if exec
                .names
                .iter()
                .all(|name| gate.admits(&command(&exec, name), &shown(&exec, name), caller, &exec))
            {
                exec.allow();
            }
        });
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

fn command(exec: &Exec, name: &OsStr) -> Command {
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
        argv: called(exec, name),
        cwd: exec.cwd.clone(),
        env: exec.env.iter().filter_map(variable).collect(),
        aliases: Vec::new(),
    }
}

/// The command as it was given, unless a link or a false `argv[0]` would hide which program it is.
fn shown(exec: &Exec, name: &OsStr) -> Vec<OsString> {
    let given = exec
        .argv
        .first()
        .map(OsString::as_os_str)
        .filter(|first| *first == exec.path || *first == name);
    match given.filter(|_| exec.path.file_name() == Some(name)) {
        Some(first) => called(exec, first),
        None => called(exec, exec.program.as_os_str()),
    }
}

fn called(exec: &Exec, first: &OsStr) -> Vec<OsString> {
    [first.to_owned()]
        .into_iter()
        .chain(exec.argv.iter().skip(1).cloned())
        .collect()
}
