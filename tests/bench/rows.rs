//! The rows. A name begins with its group, so that one word selects either.

use crate::conversations::Until;
use crate::files::{BUILD, CREATE_AND_DELETE, UNTAR_AND_REMOVE};
use crate::ledger::{FIRST_SESSION, Ledger};
use crate::measure::Measure::{self, Script, Work};
use crate::phone::Phone;
use crate::rules::Rules;
use crate::runner::Runner::{self, Bare, Bubblewrap, Zapbox};
use crate::tls::Tls;
use crate::traffic::Traffic;
use crate::{reads, shrunk};

pub struct Row {
    pub name: &'static str,
    pub measure: Measure,
    /// The first is what the others are compared with.
    pub runners: &'static [Runner],
    /// No round begins after this time. With 0, there is one round.
    pub seconds: u32,
    /// How many times the work repeats: execs, files, lines or bytes.
    size: u32,
}

impl Row {
    pub fn size(&self) -> u32 {
        shrunk(self.size)
    }
}

const fn row(
    name: &'static str,
    measure: Measure,
    runners: &'static [Runner],
    size: u32,
    seconds: u32,
) -> Row {
    Row {
        name,
        measure,
        runners,
        seconds,
        size,
    }
}

const fn traffic(bytes: u32, at_once: u32, times: u32) -> Measure {
    Measure::Traffic(Traffic {
        bytes,
        at_once,
        times,
    })
}

const fn ledger(args: &'static [&'static str]) -> Measure {
    Measure::Ledger(Ledger::Time(args))
}

const ALL: &[Runner] = &[
    Bare,
    Bubblewrap,
    Zapbox,
    Runner::Landstrip,
    Runner::Nono,
    Runner::Codex,
    Runner::Srt,
];
const SANDBOXES: &[Runner] = ALL.split_at(1).1;
const THREE: &[Runner] = &[Bare, Bubblewrap, Zapbox];
const TWO: &[Runner] = &[Bare, Zapbox];
const READERS: &[Runner] = &[Bare, Zapbox, Runner::ReadsDirect];
const RELAYS: &[Runner] = &[Runner::Script, Bare, Zapbox];
const ALONE: &[Runner] = &[Zapbox];

const EXECS: &str = "for n in $(seq $1); do /bin/true; done";
const SHIMS: &str = "for n in $(seq $1); do git --version; done";
const HOOK_LINE: &str = "cargo test 2>&1 | tail -n 20 && git status";

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Name, measure, runners, size, seconds.
    row("Core: start and end of `true`", Measure::Start, ALL, 1, 12),
    row("Core: 500 execs", Script(EXECS), ALL, 500, 22),
    row("Core: 100 `git --version`, by the shim", Script(SHIMS), ALL, 100, 12),
    row("Core: create and delete 5,000 files", Script(CREATE_AND_DELETE), ALL, 5000, 28),
    row("Core: 5,000 files, with --files direct", Measure::Direct(CREATE_AND_DELETE), THREE, 5000, 15),
    row("Core: build 60 C files with make -j", Measure::Build(BUILD), THREE, 60, 35),
    row("Core: `git status` in 100,000 files", Measure::Large(&["git", "status", "--short"]), THREE, 100_000, 10),
    row("Core: `grep -r` in 100,000 files", Measure::Large(&["grep", "-r", "needle", "src"]), THREE, 100_000, 14),
    row("Core: 100 MB through the pty", Measure::Pty { full_screen: false }, RELAYS, 100_000_000, 18),
    row("Core: resident memory", Measure::Memory, SANDBOXES, 1, 3),
    row("Core: memory over a million operations", Measure::Growth, ALONE, 1_000_000, 0),
    row("Core: judge 2,000 lines", Measure::Rules(Rules::BuiltIn), ALONE, 2000, 2),
    row("Core: judge beside 100 rules of the user's", Measure::Rules(Rules::Own), ALONE, 100, 2),

    row("Reads: make -j2, 30 small C files", Work(reads::MAKE), READERS, 30, 15),
    row("Reads: `grep -r` in 11,680 files", Work(reads::GREP), READERS, 11_680, 10),
    row("Reads: `git switch` over 3,772 files", Work(reads::SWITCH), READERS, 3772, 25),
    row("Reads: `npm ci` of 100 packages", Work(reads::NPM), READERS, 100, 25),
    row("Reads: Python's imports", Work(reads::IMPORT), READERS, 1, 6),

    row("Tenfold: 5,000 execs", Script(EXECS), THREE, 5000, 20),
    row("Tenfold: create and delete 50,000 files", Script(CREATE_AND_DELETE), THREE, 50_000, 25),
    row("Tenfold: 50,000 files, with --files direct", Measure::Direct(CREATE_AND_DELETE), THREE, 50_000, 15),
    row("Tenfold: judge 20,000 lines", Measure::Rules(Rules::BuiltIn), ALONE, 20_000, 3),
    row("Tenfold: judge beside 1,000 rules of the user's", Measure::Rules(Rules::Own), ALONE, 1000, 3),

    row("Extra: untar 4,000 files and remove them", Measure::Archive(UNTAR_AND_REMOVE), THREE, 4000, 15),
    row("Extra: one hook call, beside /bin/true", Measure::Hook(HOOK_LINE), TWO, 1, 2),
    row("Extra: 100 MB from a full-screen program", Measure::Pty { full_screen: true }, RELAYS, 100_000_000, 15),

    row("Proxy: 1 GB download", traffic(1_000_000_000, 1, 1), TWO, 1, 4),
    row("Proxy: one connection", traffic(1, 1, 500), TWO, 1, 3),
    row("Proxy: 1,000 connections at once", traffic(1, 1000, 1), TWO, 1, 4),
    row("Proxy: 500 MB over TLS, with a key lent", Measure::Tls(Tls::Download(None)), TWO, 500_000_000, 10),
    row("Proxy: 100 MB of that at a gigabit", Measure::Tls(Tls::Download(Some("125M"))), TWO, 100_000_000, 6),
    row("Proxy: first token, on an open and a new connection", Measure::Tls(Tls::FirstToken), TWO, 1, 4),

    row("Telegram: ask, tap and idle memory", Measure::Phone(Phone::Approval), ALONE, 1, 5),
    row("Telegram: idle CPU in a minute", Measure::Phone(Phone::Idle), ALONE, 60, 0),

    row("Scale: memory and first probe of 50 sessions", Measure::Scale(Until::FirstProbe), ALONE, 50, 0),
    row("Scale: last probe of 50 sessions", Measure::Scale(Until::LastProbe), ALONE, 50, 0),

    row("Ledger: start and end of `true`", ledger(&["run", "--", "true"]), ALONE, 1_000_000, 3),
    row("Ledger: last page", ledger(&["log", "-n50"]), ALONE, 1_000_000, 1),
    row("Ledger: page of one session", ledger(&["log", "-n50", FIRST_SESSION]), ALONE, 1_000_000, 1),
    row("Ledger: page of denials", ledger(&["log", "-n50", "--verdict", "deny"]), ALONE, 1_000_000, 2),
    row("Ledger: page of old entries", ledger(&["log", "-n50", "--until", "23h"]), ALONE, 1_000_000, 2),
    row("Ledger: verify", ledger(&["log", "verify"]), ALONE, 1_000_000, 10),
    row("Ledger: memory of verify", Measure::Ledger(Ledger::VerifyMemory), ALONE, 1_000_000, 0),
];
