//! A scratch home's store, for tests that plant a history in it or tamper with one.

use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use zapbox_store::{Action, Break, Event, Filter, Kind, LedgerEntry, Store, Verdict, Verification};
use zapbox_test_support::{Scratch, hand_over};

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub fn store(scratch: &Scratch) -> Store {
    let store = Store::open(&scratch.state()).unwrap();
    hand_over(scratch.home().join(".local"));
    store
}

pub fn database(scratch: &Scratch) -> Connection {
    Connection::open(scratch.state().join("zapbox.db")).unwrap()
}

pub fn command(session: &str, time: SystemTime, verdict: Verdict) -> LedgerEntry {
    let event = Event::Action {
        kind: Kind::Command,
        action: Action::Text("make test".to_owned()),
        cwd: "/project".to_owned(),
        verdict,
        rule: None,
        reason: None,
        count: 1,
    };
    LedgerEntry {
        time,
        session: session.to_owned(),
        event,
    }
}

/// Adds `count` allowed commands of this age.
pub fn plant(store: &Store, count: usize, age: Duration) {
    let entry = command("abc", SystemTime::now() - age, Verdict::Allow);
    store.record(&vec![entry; count]).unwrap();
}

pub fn events(scratch: &Scratch) -> Vec<Event> {
    let all = store(scratch).ledger_after(0, &Filter::default(), usize::MAX);
    Vec::from_iter(all.unwrap().into_iter().map(|it| it.entry.event))
}

#[track_caller]
pub fn assert_whole(scratch: &Scratch) {
    scratch.zapbox(["log", "verify"]).run().succeeds();
}

#[track_caller]
pub fn assert_broken(scratch: &Scratch, seq: u64, how: Break, case: &str) {
    let found = store(scratch).verify_ledger().unwrap();
    assert_eq!(found, Verification::Broken { seq, how }, "{case}");
    let outcome = scratch.zapbox(["log", "verify"]).run();
    let told = format!("{}{}", outcome.exits(1).stdout, outcome.stderr);
    assert!(told.contains(&format!("entry {seq} ")), "{case}: {outcome}");
}
