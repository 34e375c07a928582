//! The memory of a runner's own processes: for zapbox, the supervisor and the monitor.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use zapbox_test_support::{Scratch, Stat};

use crate::measure::Sample;
use crate::runner::Runner;

/// A file of `/proc/PID`, and the start of a line in it.
type Field = (&'static str, &'static str);

/// Counts a page in full for each process that maps it.
pub const RESIDENT: Field = ("status", "VmRSS:");
/// Divides a page among the processes that map it. Only root can read zapbox's.
pub const PROPORTIONAL: Field = ("smaps_rollup", "Pss:");
pub const PEAK: Field = ("status", "VmHWM:");

/// A lap is 1,000 changes, to files whose names never come back, and three commands.
const LAPS: &str = "while read first last; do
    for lap in $(seq $first $last); do
        mkdir lap$lap
        n=0
        while [ $((n += 1)) -le 250 ]; do
            echo >lap$lap/$n; echo >>lap$lap/$n; echo >>lap$lap/$n
        done
        rm -r lap$lap
        git --version >/dev/null
    done
    echo done
done";

pub fn at_rest(runner: Runner, scratch: &Scratch) -> Result<Sample, String> {
    // The gate has had work to do by then.
    let script = "git --version >&2; echo ready; read end || true";
    let mut waiting = Waiting::start(runner, scratch, script);
    let sample = waiting.has_answered().then(|| {
        let pids = waiting.runners_processes();
        vec![
            (mebibytes(&pids, RESIDENT), "MiB resident"),
            (mebibytes(&pids, PROPORTIONAL), "MiB proportional"),
        ]
    });
    sample.ok_or_else(|| "the command did not start".to_owned())
}

/// Resident memory in one session, after the first lap, half of the operations and all of them.
pub fn growth(scratch: &Scratch, operations: u32) -> Sample {
    let laps = operations.div_ceil(1000);
    let mut waiting = Waiting::start(Runner::Zapbox, scratch, LAPS);
    let mut done = 0;
    let stops = [
        (1, "MiB at first"),
        (laps.div_ceil(2), "MiB halfway"),
        (laps, "MiB at the end"),
    ];
    Vec::from(stops.map(|(stop, unit)| {
        let input = waiting.child.stdin.as_mut().expect("a pipe");
        writeln!(input, "{} {stop}", done + 1).expect("write to the session");
        assert!(waiting.has_answered(), "the session ended early");
        done = stop;
        (mebibytes(&waiting.runners_processes(), RESIDENT), unit)
    }))
}

/// Not a number if none of the processes can be read.
pub fn mebibytes(pids: &[u32], field: Field) -> f64 {
    let each = pids.iter().filter_map(|pid| kibibytes(*pid, field));
    each.reduce(|sum, size| sum + size).unwrap_or(f64::NAN) / 1024.0
}

/// `None` once the process has exited.
pub fn kibibytes(pid: u32, (file, field): Field) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let size = text.lines().find_map(|line| line.strip_prefix(field))?;
    size.trim_end_matches("kB").trim().parse().ok()
}

/// A script that prints a line whenever it waits for input, and ends with its input.
struct Waiting {
    child: Child,
}

impl Waiting {
    fn start(runner: Runner, scratch: &Scratch, script: &str) -> Self {
        let mut command = runner.command(scratch, &["sh", "-ec", script]).plain();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        Self {
            child: command.spawn().expect("start a command"),
        }
    }

    fn has_answered(&mut self) -> bool {
        let output = self.child.stdout.as_mut().expect("a pipe");
        BufReader::new(output).lines().next().is_some()
    }

    /// The whole tree, but for the script.
    fn runners_processes(&self) -> Vec<u32> {
        let all: Vec<Stat> = Stat::all().collect();
        let (mut found, mut unseen) = (Vec::new(), vec![self.child.id()]);
        while let Some(pid) = unseen.pop() {
            let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            if !line.starts_with(b"sh\0-ec\0") {
                found.push(pid);
                unseen.extend(all.iter().filter(|it| it.parent == pid).map(|it| it.pid));
            }
        }
        found
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // This closes its input first.
        self.child.wait().expect("wait for a command");
    }
}
