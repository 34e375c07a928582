//! What a row measures.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Instant;

use serde_json::json;
use zapbox_test_support::{Cmd, Scratch, Stat};

use crate::conversations::Scale;
use crate::ledger::Ledger;
use crate::phone::Phone;
use crate::runner::Runner;
use crate::traffic::Traffic;

pub enum Measure {
    /// Wall-clock time of a command, from its start until it is reaped.
    Time(&'static [&'static str]),
    /// The same for a script that works on the files of [`crate::files`].
    Files {
        script: &'static str,
        /// Options of `zapbox run`.
        options: &'static [&'static str],
    },
    /// The same for the whole hook process, as it judges this line outside a session.
    Hook(&'static str),
    /// The resident memory of the runner's own processes: for zapbox, the supervisor and the
    /// monitor. Pages that they share count twice.
    Memory,
    Ledger(Ledger),
    Phone(Phone),
    Scale(Scale),
    Traffic(Traffic),
}

impl Measure {
    pub fn unit(&self) -> &'static str {
        match self {
            Measure::Time(_) | Measure::Files { .. } | Measure::Hook(_) | Measure::Traffic(_) => {
                " ms"
            }
            Measure::Memory => " MiB",
            Measure::Ledger(ledger) => ledger.unit(),
            Measure::Phone(phone) => phone.unit(),
            Measure::Scale(scale) => scale.unit(),
        }
    }

    /// One sample, or `None` if this runner has nothing to measure.
    pub fn take(&self, runner: Runner, scratch: &Scratch) -> Option<f64> {
        match (self, runner) {
            (Measure::Time(argv), _) => {
                Some(milliseconds(&runner.command(scratch, argv), Stdio::null()))
            }
            (Measure::Files { script, options }, _) => {
                let mut command = runner.command(scratch, &["sh", "-ec", script]);
                if matches!(runner, Runner::Zapbox) {
                    command = command.options(*options);
                }
                Some(milliseconds(&command, Stdio::null()))
            }
            (Measure::Hook(_), Runner::Bare) => {
                Some(milliseconds(&scratch.bare(["/bin/true"]), Stdio::null()))
            }
            (Measure::Hook(_), Runner::Bubblewrap) => None,
            (Measure::Hook(line), Runner::Zapbox) => Some(milliseconds(
                &scratch.zapbox(["hook", "run", "claude"]),
                payload(scratch, line),
            )),
            (Measure::Memory, Runner::Bare) => None,
            (Measure::Memory, _) => Some(mebibytes(runner, scratch)),
            (Measure::Phone(phone), Runner::Zapbox) => Some(phone.take()),
            (Measure::Scale(scale), Runner::Zapbox) => Some(scale.take()),
            (Measure::Ledger(ledger), Runner::Zapbox) => Some(ledger.take(scratch)),
            (Measure::Ledger(_) | Measure::Phone(_) | Measure::Scale(_), _) => None,
            (Measure::Traffic(traffic), _) => Some(traffic.take(runner, scratch)),
        }
    }
}

fn payload(scratch: &Scratch, line: &str) -> Stdio {
    let call = json!({"hook_event_name": "PreToolUse", "cwd": scratch.project(), "tool_name": "Bash", "tool_input": {"command": line}});
    let file = scratch.write(scratch.temp().join("payload.json"), call.to_string());
    File::open(file).expect("open the payload").into()
}

pub fn milliseconds(command: &Cmd, input: Stdio) -> f64 {
    let mut command = command.plain();
    command
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().expect("start a command");
    let elapsed = start.elapsed();
    assert!(status.success(), "{command:?} failed: {status}");
    elapsed.as_secs_f64() * 1000.0
}

fn mebibytes(runner: Runner, scratch: &Scratch) -> f64 {
    // The gate has had work to do by then, and the command is one process with no children.
    let mut running = runner
        .command(
            scratch,
            &["sh", "-ec", "git --version >&2; echo ready; exec sleep 60"],
        )
        .spawn();
    running.first_line();
    let (mut pid, mut kibibytes) = (running.pid(), 0.0);
    while let Some(child) = Stat::all().find(|stat| stat.parent == pid) {
        kibibytes += resident_kibibytes(pid);
        pid = child.pid;
    }
    kibibytes / 1024.0
}

pub fn resident_kibibytes(pid: u32) -> f64 {
    let status =
        fs::read_to_string(format!("/proc/{pid}/status")).expect("read a process's status");
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .expect("a VmRSS line");
    line.trim_end_matches("kB").trim().parse().expect("a size")
}
