//! The chain: what `zapbox log verify` finds, and what leaves it whole.

use std::thread;
use std::time::{Duration, SystemTime};

use zapbox_store::{Break, Event, Filter, Numbered, Verdict, Verification};
use zapbox_test_support::{Answer, Scratch, Signal};

use crate::common::COMMIT;
use crate::ledger::store::{
    DAY, assert_broken, assert_whole, command, database, events, plant, store,
};

/// Each is done to a ledger of nine entries.
const TAMPERINGS: &[(&str, u64, Break)] = &[
    (
        "UPDATE ledger SET event = replace(event, 'make', 'true') WHERE seq IN (4, 7)",
        4,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET time = time + 1 WHERE seq = 1",
        1,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET session = 'abd' WHERE seq = 9",
        9,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET session = CAST(session AS BLOB) WHERE seq = 2",
        2,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET verdict = NULL WHERE seq = 3",
        3,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET session = 'abca', verdict = 'llow' WHERE seq = 3",
        3,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET hash = x'00' WHERE seq = 5",
        5,
        Break::Changed,
    ),
    (
        "UPDATE ledger SET seq = -seq WHERE seq IN (5, 6); UPDATE ledger SET seq = 11 + seq WHERE seq < 0",
        5,
        Break::Changed,
    ),
    ("DELETE FROM ledger WHERE seq < 3", 1, Break::Removed),
    ("DELETE FROM ledger WHERE seq = 5", 5, Break::Removed),
    ("DELETE FROM ledger WHERE seq > 7", 8, Break::CutOff),
    ("DELETE FROM ledger", 1, Break::CutOff),
    (
        "DELETE FROM ledger; DELETE FROM ledger_ends",
        1,
        Break::CutOff,
    ),
    (
        "REPLACE INTO ledger_ends SELECT 'base', seq, hash FROM ledger WHERE seq = 3;
         DELETE FROM ledger WHERE seq <= 3",
        1,
        Break::Removed,
    ),
    (
        "REPLACE INTO ledger_ends SELECT 'head', seq, hash FROM ledger WHERE seq = 8",
        9,
        Break::Added,
    ),
    (
        "INSERT INTO ledger SELECT 0, time, session, verdict, hash, event FROM ledger LIMIT 1",
        0,
        Break::Added,
    ),
];

#[test]
fn verify_names_the_first_bad_entry_and_neither_pruning_nor_a_later_session_hides_it() {
    for &(sql, seq, how) in TAMPERINGS {
        let scratch = Scratch::new();
        let store = store(&scratch);
        plant(&store, 9, DAY * 3);
        assert_whole(&scratch);
        database(&scratch).execute_batch(sql).unwrap();
        assert_broken(&scratch, seq, how, sql);

        store.prune_ledger(DAY).unwrap();
        scratch.session(["true"]).run().succeeds();
        store.prune_ledger(DAY).unwrap();
        scratch.zapbox(["log", "verify"]).run().exits(1);
        scratch.zapbox(["log"]).run().succeeds();
    }
}

#[test]
fn a_cut_is_still_named_after_later_sessions() {
    let scratch = Scratch::new();
    plant(&store(&scratch), 9, DAY);
    database(&scratch)
        .execute("DELETE FROM ledger WHERE seq > 7", [])
        .unwrap();
    scratch.session(["true"]).run().succeeds();
    assert_broken(&scratch, 8, Break::Removed, "a cut");
}

#[test]
fn concurrent_sessions_and_a_killed_one_leave_it_whole() {
    let scratch = Scratch::new();
    let mut killed = scratch
        .sh(&format!("while :; do /bin/true; done & {COMMIT}"))
        .patient()
        .spawn();
    killed.probe();
    let others = [(); 6].map(|()| scratch.sh("git --version; /bin/true").spawn());
    killed.signal(Signal::SIGKILL);
    for other in others {
        other.finish().succeeds();
    }
    killed.wait_for("its session to be closed", |_| {
        scratch.json(&["sessions"]).is_empty().then_some(())
    });

    assert_whole(&scratch);
    let events = events(&scratch);
    let count = |is: fn(&Event) -> bool| events.iter().filter(|event| is(event)).count();
    assert_eq!(count(|it| matches!(it, Event::Start { .. })), 7);
    assert_eq!(
        count(|it| matches!(
            it,
            Event::End {
                status: Some(0),
                ..
            }
        )),
        6
    );
    assert_eq!(count(|it| matches!(it, Event::End { status: None, .. })), 1);
    assert_eq!(
        count(|it| matches!(it, Event::Answer { outcome, .. } if outcome == "withdrawn")),
        1
    );
}

#[test]
fn each_ending_of_a_probe_has_one_entry_that_says_who_answered() {
    let scratch = Scratch::new();
    scratch.sh(COMMIT).answering(Answer::Approve).succeeds();
    scratch.sh(COMMIT).answering(Answer::Deny).exits(126);
    scratch
        .sh(COMMIT)
        .options(["--probe-timeout", "1"])
        .run()
        .exits(126);

    let uid = scratch.bare(["id", "-u"]).run().stdout;
    let answers = Vec::from_iter(
        events(&scratch)
            .into_iter()
            .filter_map(|event| match event {
                Event::Answer {
                    verdict,
                    outcome,
                    by,
                    medium,
                    waited_ms,
                    ..
                } => {
                    assert!(outcome != "expired" || waited_ms > 0);
                    let is_ours = by.map(|by| by.contains(&format!("uid {}", uid.trim())));
                    Some((verdict, outcome, medium, is_ours))
                }
                _ => None,
            }),
    );
    let medium = || Some("command".to_owned());
    let expected = [
        (Verdict::Allow, "approved".to_owned(), medium(), Some(true)),
        (Verdict::Deny, "denied".to_owned(), medium(), Some(true)),
        (Verdict::Deny, "expired".to_owned(), None, None),
    ];
    assert_eq!(answers, expected);
}

#[test]
fn it_verifies_while_another_records_and_prunes() {
    let scratch = Scratch::new();
    let reader = store(&scratch);
    plant(&reader, 25_000, DAY * 3);
    let writer = store(&scratch);
    let work = thread::spawn(move || {
        for _ in 0..5 {
            plant(&writer, 50, DAY * 3);
            writer.prune_ledger(DAY).unwrap();
        }
    });
    let verify = || {
        assert!(matches!(
            reader.verify_ledger().unwrap(),
            Verification::Whole { .. }
        ))
    };
    while !work.is_finished() {
        verify();
    }
    work.join().unwrap();
    verify();
    assert!(events(&scratch).len() < 300);
}

#[test]
fn an_event_from_a_newer_zapbox_verifies_and_shows() {
    let scratch = Scratch::new();
    let event: Event = serde_json::from_str(r#"{"event": "teleport", "to": 3}"#).unwrap();
    let entry = zapbox_store::LedgerEntry::now("abc", event.clone());
    store(&scratch).record(&[entry]).unwrap();
    assert_whole(&scratch);
    assert_eq!(events(&scratch), [event]);
    let shown = scratch.zapbox(["log", "--json"]).run();
    assert!(shown.succeeds().stdout.contains("teleport"), "{shown}");
}

#[test]
fn a_filtered_page_is_what_reading_everything_would_give() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(8));
    let at = |second: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
    let (sessions, verdicts) = (["a", "b", "c"], [Verdict::Allow, Verdict::Deny]);
    // Several blocks of the index, with times out of order.
    let entries = Vec::from_iter((0..9000).map(|n| {
        let time = at(if n % 2500 == 0 {
            random.u64(..9000)
        } else {
            n + random.u64(..50)
        });
        command(
            sessions[random.usize(..3)],
            time,
            verdicts[random.usize(..2)],
        )
    }));
    let store = store(&scratch);
    store.record(&entries).unwrap();
    let numbers = |page: Vec<Numbered>| Vec::from_iter(page.iter().map(|it| it.seq));

    for _ in 0..100 {
        let filter = Filter {
            only_news: false,
            session: random
                .bool()
                .then(|| sessions[random.usize(..3)].to_owned()),
            verdict: random.bool().then(|| verdicts[random.usize(..2)]),
            since: random.bool().then(|| at(random.u64(..9100))),
            until: random.bool().then(|| at(random.u64(..9100))),
        };
        let passing = (1..).zip(&entries).filter(|(_, it)| {
            filter.session.as_ref().is_none_or(|id| *id == it.session)
                && filter
                    .verdict
                    .is_none_or(|verdict| Some(verdict) == it.event.verdict())
                && filter.since.is_none_or(|since| since <= it.time)
                && filter.until.is_none_or(|until| it.time <= until)
        });
        let passing: Vec<u64> = passing.map(|(seq, _)| seq).collect();
        let (most, after) = (random.usize(..400), random.u64(..9100));
        let tail = numbers(store.ledger_tail(&filter, most).unwrap());
        assert_eq!(
            tail,
            passing[passing.len().saturating_sub(most)..],
            "{filter:?}"
        );
        let next = passing.into_iter().filter(|&seq| seq > after).take(most);
        let page = numbers(store.ledger_after(after, &filter, most).unwrap());
        assert_eq!(page, Vec::from_iter(next), "{filter:?} after {after}");
    }
}
