//! What a row measures. Times are by the wall clock, from a command's start until it is reaped.

use std::process::{Command, Stdio};
use std::time::Instant;

use zapbox_test_support::Scratch;

use crate::conversations::{self, Until};
use crate::ledger::{self, Ledger};
use crate::phone::Phone;
use crate::reads::Work;
use crate::rules::{self, Rules};
use crate::runner::Runner;
use crate::tls::Tls;
use crate::traffic::Traffic;
use crate::{files, memory, pty};

/// Figures and their units. Runners are compared by the first.
pub type Sample = Vec<(f64, &'static str)>;

pub enum Measure {
    Start,
    /// A shell script, which gets the row's size as `$1`.
    Script(&'static str),
    /// The same, for zapbox with `--files direct`.
    Direct(&'static str),
    /// The same, with C sources in `source`.
    Build(&'static str),
    /// The same, with `tree.tar`.
    Archive(&'static str),
    /// A command that only reads, in a large repository.
    Large(&'static [&'static str]),
    Work(Work),
    /// The whole hook process, as it judges this line outside a session.
    Hook(&'static str),
    Pty {
        full_screen: bool,
    },
    Memory,
    Growth,
    Rules(Rules),
    Ledger(Ledger),
    Phone(Phone),
    Scale(Until),
    Traffic(Traffic),
    Tls(Tls),
}

impl Measure {
    /// Whether the cost of one exec, file, line or rule is of interest.
    pub fn counts_operations(&self) -> bool {
        matches!(
            self,
            Self::Script(_) | Self::Direct(_) | Self::Archive(_) | Self::Rules(_)
        )
    }

    /// Makes what the row works on, outside its time.
    pub fn prepare(&self, scratch: &Scratch, size: u32) {
        match self {
            Self::Build(_) => files::write_sources(scratch, size),
            Self::Archive(_) => files::pack_archive(scratch, size),
            Self::Large(_) => files::fill_large_repository(scratch, size),
            Self::Work(work) => work.prepare(scratch, size),
            Self::Pty { .. } => pty::write_text(scratch, size),
            Self::Rules(rules) => rules.prepare(scratch, size),
            Self::Ledger(_) => ledger::prepare(scratch, size),
            _ => return,
        }
        // Or the kernel would write it out in somebody's turn.
        scratch
            .bare(["sync", "--file-system", "."])
            .plain()
            .status()
            .expect("run sync");
    }

    /// One sample, or why the runner failed.
    pub fn take(&self, runner: Runner, scratch: &Scratch, size: u32) -> Result<Sample, String> {
        let shell =
            |script| runner.command(scratch, &["sh", "-ec", script, "sh", &size.to_string()]);
        match *self {
            Self::Start => time(runner.command(scratch, &["true"]).plain()),
            Self::Direct(script) if runner == Runner::Zapbox => {
                time(shell(script).options(["--files", "direct"]).plain())
            }
            Self::Script(script)
            | Self::Direct(script)
            | Self::Build(script)
            | Self::Archive(script) => time(shell(script).plain()),
            Self::Large(argv) => time(runner.command(scratch, argv).cwd(files::LARGE).plain()),
            Self::Work(ref work) => work.take(runner, scratch),
            Self::Hook(_) if runner == Runner::Bare => time(scratch.bare(["/bin/true"]).plain()),
            Self::Hook(line) => rules::call_hook(scratch, line),
            Self::Pty { full_screen } => pty::take(runner, scratch, size, full_screen),
            Self::Memory => memory::at_rest(runner, scratch),
            Self::Growth => Ok(memory::growth(scratch, size)),
            Self::Rules(_) => rules::judge_batch(scratch),
            Self::Ledger(ref ledger) => ledger.take(scratch),
            Self::Phone(phone) => Ok(phone.take(size)),
            Self::Scale(until) => Ok(conversations::run(size as usize, until)),
            Self::Tls(tls) => Ok(tls.take(runner, scratch, size)),
            Self::Traffic(ref traffic) => Ok(vec![(traffic.take(runner, scratch), "ms")]),
        }
    }
}

pub fn time(command: Command) -> Result<Sample, String> {
    time_with_input(command, Stdio::null())
}

pub fn time_with_input(mut command: Command, input: Stdio) -> Result<Sample, String> {
    command.stdin(input).stdout(Stdio::null());
    let start = Instant::now();
    let output = command.output();
    let sample = since(start);
    let output = output.map_err(|cause| format!("{:?}: {cause}", command.get_program()))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let last_line = said.trim_end().lines().last().unwrap_or_default();
        return Err(format!("{}: {last_line}", output.status));
    }
    Ok(sample)
}

pub fn since(start: Instant) -> Sample {
    vec![(start.elapsed().as_secs_f64() * 1000.0, "ms")]
}
