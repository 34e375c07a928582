//! A ledger of a million entries, from a day of a thousand sessions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, SystemTime};

use zapbox_store::{Action, Event, Kind, LedgerEntry, Store, Verdict};
use zapbox_test_support::{Cmd, Scratch, hand_over};

use crate::measure::{Sample, time};
use crate::memory::{PEAK, kibibytes};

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
    pub fn take(&self, scratch: &Scratch) -> Result<Sample, String> {
        let zapbox = |args: &[&str]| scratch.zapbox(args).env("XDG_STATE_HOME", state(scratch));
        match self {
            Ledger::Time(args) => time(zapbox(args).plain()),
            Ledger::VerifyMemory => Ok(vec![(peak_mebibytes(&zapbox(&["log", "verify"])), "MiB")]),
        }
    }
}

/// A state folder of its own, so that the other rows keep their small ledger.
fn state(scratch: &Scratch) -> PathBuf {
    scratch.home().join(".local/large")
}

/// Filling takes longer than all the rows, so the result stays in `target/tmp` for the next run.
pub fn prepare(scratch: &Scratch, entries: u32) {
    if state(scratch).exists() {
        return;
    }
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("ledger-{entries}"));
    let made = fs::metadata(&kept).and_then(|it| it.modified());
    // The rows ask for entries by their age.
    if !made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age < DAY / 4)) {
        let aside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("make a folder");
        fill(
            &Store::open(&aside.path().join("zapbox")).expect("open a store"),
            entries,
        );
        if kept.exists() {
            fs::remove_dir_all(&kept).expect("remove the old ledger");
        }
        fs::rename(aside.keep(), &kept).expect("keep the ledger");
    }
    scratch.mkdir(scratch.home().join(".local"));
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(kept).arg(state(scratch));
    time(copy).expect("copy the ledger");
    hand_over(state(scratch));
}

fn fill(store: &Store, entries: u32) {
    let (each, dawn) = (entries / SESSIONS, SystemTime::now() - DAY);
    let project = PathBuf::from("/home/me/app");
    for session in 0..SESSIONS {
        let id = format!("{session:012x}");
        let commands =
            Vec::from_iter((session * each..(session + 1) * each).map(|n| LedgerEntry {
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
    let mut peak = 0.0;
    while let Some(so_far) = kibibytes(child.id(), PEAK) {
        peak = so_far;
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().expect("wait for a command").success());
    peak / 1024.0
}
