//! A ledger of a million entries, from a day of a thousand sessions. `LEDGER_ENTRIES` sets another size.

use std::env;
use std::fs;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, SystemTime};

use zapbox_store::{Action, Entry, Event, Kind, Store, Verdict};
use zapbox_test_support::{Cmd, Scratch, hand_over};

use crate::measure::milliseconds;

pub const FIRST_SESSION: &str = "000000000000";
const SESSIONS: u32 = 1000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub enum Ledger {
    /// Of `zapbox ARGS`.
    Time(&'static [&'static str]),
    /// The peak of resident memory.
    VerifyMemory,
}

impl Ledger {
    pub fn unit(&self) -> &'static str {
        match self {
            Ledger::Time(_) => " ms",
            Ledger::VerifyMemory => " MiB",
        }
    }

    pub fn take(&self, scratch: &Scratch) -> f64 {
        // A state folder of its own, so that the other rows keep their small ledger.
        let home = scratch.home().join(".local/large");
        if !home.exists() {
            fill(
                &Store::open(&home.join("zapbox")).expect("open a store"),
                scratch,
            );
            hand_over(&home);
        }
        let zapbox = |args: &[&str]| scratch.zapbox(args).env("XDG_STATE_HOME", &home);
        match self {
            Ledger::Time(args) => milliseconds(&zapbox(args), Stdio::null()),
            Ledger::VerifyMemory => peak_mebibytes(&zapbox(&["log", "verify"])),
        }
    }
}

fn fill(store: &Store, scratch: &Scratch) {
    let entries: u32 =
        env::var("LEDGER_ENTRIES").map_or(1_000_000, |it| it.parse().expect("a number of entries"));
    let (each, dawn, project) = (
        entries / SESSIONS,
        SystemTime::now() - DAY,
        scratch.project(),
    );
    for session in 0..SESSIONS {
        let id = format!("{session:012x}");
        let commands = Vec::from_iter((session * each..(session + 1) * each).map(|n| Entry {
            time: dawn + DAY / entries * n,
            session: id.clone(),
            event: Event::Action {
                kind: Kind::Command,
                action: Action::Text(format!("cargo test --workspace --lib case_{n}")),
                cwd: project.display().to_string(),
                // So rare that a page of them spans the whole ledger.
                verdict: if n % 50_000 == 0 {
                    Verdict::Deny
                } else {
                    Verdict::Allow
                },
                rule: None,
                reason: None,
                count: 1,
            },
        }));
        let start = Event::unconfined_start("codex", &project);
        let _bell =
            (store.begin_session(&id, "codex", &project, false, start)).expect("begin a session");
        store.record(&commands).expect("record entries");
        store.end_session(&id, 0, None).expect("end a session");
    }
}

fn peak_mebibytes(command: &Cmd) -> f64 {
    let mut child = (command.plain().stdout(Stdio::null()).spawn()).expect("start a command");
    let path = format!("/proc/{}/status", child.id());
    let peak = || -> Option<f64> {
        let status = fs::read_to_string(&path).ok()?;
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?;
        line.trim_end_matches("kB").trim().parse().ok()
    };
    // The line goes when the process exits.
    let mut kibibytes = 0.0;
    while let Some(so_far) = peak() {
        kibibytes = so_far;
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().expect("wait for a command").success());
    kibibytes / 1024.0
}
