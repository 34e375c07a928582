//! `cargo bench [WORD]`: what zapbox costs, beside the bare command and bubblewrap.
//!
//! Each round runs every runner once, so a machine that slows down slows them all alike.

mod conversations;
mod files;
mod ledger;
mod measure;
mod phone;
mod runner;
mod traffic;

use std::env;

use zapbox_test_support::Scratch;

use conversations::Scale;
use ledger::Ledger;
use measure::Measure;
use phone::Phone;
use runner::Runner;
use traffic::Traffic;

struct Row {
    name: &'static str,
    measure: Measure,
    rounds: usize,
}

/// The times of commands include the start and the end of the session.
const ROWS: &[Row] = &[
    Row {
        name: "start and end of `true`",
        measure: Measure::Time(&["true"]),
        rounds: 201,
    },
    Row {
        name: "500 execs",
        measure: Measure::Time(&["sh", "-ec", "for n in $(seq 500); do /bin/true; done"]),
        rounds: 15,
    },
    Row {
        name: "100 `git --version`, by the shim",
        measure: Measure::Time(&["sh", "-ec", "for n in $(seq 100); do git --version; done"]),
        rounds: 15,
    },
    Row {
        name: "create and delete 5,000 files",
        measure: Measure::Files {
            script: files::CREATE_AND_DELETE,
            options: &[],
        },
        rounds: 15,
    },
    Row {
        name: "5,000 files, with --files direct",
        measure: Measure::Files {
            script: files::CREATE_AND_DELETE,
            options: &["--files", "direct"],
        },
        rounds: 15,
    },
    Row {
        name: "untar 4,000 files and remove them",
        measure: Measure::Files {
            script: files::UNTAR_AND_REMOVE,
            options: &[],
        },
        rounds: 15,
    },
    Row {
        name: "build 60 C files with make -j",
        measure: Measure::Files {
            script: files::BUILD,
            options: &[],
        },
        rounds: 9,
    },
    Row {
        name: "one hook call, beside /bin/true",
        measure: Measure::Hook("cargo test 2>&1 | tail -n 20 && git status"),
        rounds: 201,
    },
    Row {
        name: "resident memory",
        measure: Measure::Memory,
        rounds: 5,
    },
    Row {
        name: "proxy: 1 GB download",
        measure: Measure::Traffic(Traffic {
            bytes: 1_000_000_000,
            at_once: 1,
            times: 1,
        }),
        rounds: 5,
    },
    Row {
        name: "proxy: one connection",
        measure: Measure::Traffic(Traffic {
            bytes: 1,
            at_once: 1,
            times: 500,
        }),
        rounds: 5,
    },
    Row {
        name: "proxy: 1,000 connections at once",
        measure: Measure::Traffic(Traffic {
            bytes: 1,
            at_once: 1000,
            times: 1,
        }),
        rounds: 5,
    },
    Row {
        name: "Telegram: ask to send",
        measure: Measure::Phone(Phone::AskToSend),
        rounds: 21,
    },
    Row {
        name: "Telegram: tap to commit made",
        measure: Measure::Phone(Phone::TapToRun),
        rounds: 21,
    },
    Row {
        name: "Telegram: idle CPU in a minute",
        measure: Measure::Phone(Phone::IdleProcessor),
        rounds: 1,
    },
    Row {
        name: "Telegram: idle memory",
        measure: Measure::Phone(Phone::IdleMemory),
        rounds: 5,
    },
    Row {
        name: "Scale: memory for each of 50",
        measure: Measure::Scale(Scale::Memory),
        rounds: 1,
    },
    Row {
        name: "Scale: first of 50 probes",
        measure: Measure::Scale(Scale::FirstProbe),
        rounds: 1,
    },
    Row {
        name: "Scale: last of 50 probes",
        measure: Measure::Scale(Scale::LastProbe),
        rounds: 1,
    },
    Row {
        name: "Ledger: start and end of `true`",
        measure: Measure::Ledger(Ledger::Time(&["run", "--", "true"])),
        rounds: 201,
    },
    Row {
        name: "Ledger: last page",
        measure: Measure::Ledger(Ledger::Time(&["log", "-n50"])),
        rounds: 21,
    },
    Row {
        name: "Ledger: page of one session",
        measure: Measure::Ledger(Ledger::Time(&["log", "-n50", ledger::FIRST_SESSION])),
        rounds: 21,
    },
    Row {
        name: "Ledger: page of denials",
        measure: Measure::Ledger(Ledger::Time(&["log", "-n50", "--verdict", "deny"])),
        rounds: 21,
    },
    Row {
        name: "Ledger: page of old entries",
        measure: Measure::Ledger(Ledger::Time(&["log", "-n50", "--until", "23h"])),
        rounds: 21,
    },
    Row {
        name: "Ledger: verify",
        measure: Measure::Ledger(Ledger::Time(&["log", "verify"])),
        rounds: 5,
    },
    Row {
        name: "Ledger: memory of verify",
        measure: Measure::Ledger(Ledger::VerifyMemory),
        rounds: 1,
    },
];

fn main() {
    if !cfg!(target_os = "linux") {
        eprintln!("the benchmark needs Linux: it reads /proc and compares with bubblewrap");
        std::process::exit(1);
    }
    let word = env::args()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .unwrap_or_default();
    let scratch = Scratch::new();
    files::prepare(&scratch);
    let runners = Runner::ALL.map(|runner| runner.available(&scratch));

    print_line(
        "median",
        ["bare", "bubblewrap", "zapbox", "/ bare", "/ bubblewrap"].map(String::from),
    );
    for row in ROWS.iter().filter(|row| row.name.contains(&word)) {
        let [bare, bubblewrap, zapbox] = medians(row, runners, &scratch);
        let amount = |value: Option<f64>| cell(value, row.measure.unit());
        let ratio =
            |base: Option<f64>| cell(zapbox.zip(base).map(|(zapbox, base)| zapbox / base), "x");
        print_line(
            row.name,
            [
                amount(bare),
                amount(bubblewrap),
                amount(zapbox),
                ratio(bare),
                ratio(bubblewrap),
            ],
        );
    }
}

fn medians<const N: usize>(
    row: &Row,
    runners: [Option<Runner>; N],
    scratch: &Scratch,
) -> [Option<f64>; N] {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..row.rounds {
        // Whoever goes first changes, so that nobody always inherits the same neighbour's clean-up.
        for turn in (round..round + N).map(|turn| turn % N) {
            samples[turn]
                .extend(runners[turn].and_then(|runner| row.measure.take(runner, scratch)));
        }
    }
    samples.map(|mut values| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    })
}

fn cell(value: Option<f64>, unit: &str) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.2}{unit}"))
}

fn print_line(name: &str, cells: [String; 5]) {
    println!(
        "{name:34}{}",
        cells.map(|cell| format!("{cell:>14}")).concat()
    );
}
