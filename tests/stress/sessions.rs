//! Many sessions share one store.

use std::thread;

use zapbox_test_support::{Answer, Scratch};

use crate::common::{LONG, verified_ledger};

const SESSIONS: usize = 100;
const OWNERS: usize = 10;

/// They are the store's first sessions, so they also race to make it.
#[test]
fn a_hundred_sessions_ask_at_once_and_each_gets_its_own_answer() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(100);
    let approved = Vec::from_iter((0..SESSIONS).map(|_| random.bool()));
    for n in 0..SESSIONS {
        scratch.write(format!("published/{n}"), "page");
    }
    let mut sessions = Vec::from_iter((0..SESSIONS).map(|n| {
        let script = format!("echo $ZAPBOX_SESSION; touch made-{n}; rm published/{n}");
        scratch.sh(&script).patient().limit(LONG).spawn()
    }));
    let ids = Vec::from_iter(sessions.iter_mut().map(|session| session.first_line()));
    let probes = sessions[0].probes(SESSIONS);
    assert_eq!(probes.len(), SESSIONS);

    thread::scope(|owners| {
        for share in probes.chunks(SESSIONS / OWNERS) {
            owners.spawn(|| {
                for probe in share.iter() {
                    let n = ids.iter().position(|id| *id == probe.session).unwrap();
                    assert_eq!(probe.action, format!("rm published/{n}"));
                    let answers = [Answer::Deny, Answer::Approve];
                    scratch.answer(probe, answers[usize::from(approved[n])]);
                }
            });
        }
    });

    for (n, session) in sessions.into_iter().enumerate() {
        let status = if approved[n] { 0 } else { 126 };
        session.finish().exits(status).never_says("locked");
        assert_eq!(scratch.exists(format!("published/{n}")), !approved[n]);
        assert!(scratch.exists(format!("made-{n}")));
    }
    let ledger = verified_ledger(&scratch, &[]);
    for (id, approved) in ids.iter().zip(approved) {
        let story = (ledger.iter())
            .filter(|entry| entry["session"] == **id && entry["event"] != "action")
            .map(|entry| entry.get("outcome").unwrap_or(&entry["event"]));
        let answer = if approved { "approved" } else { "denied" };
        assert_eq!(Vec::from_iter(story), ["start", "ask", answer, "end"]);
    }
    assert!(scratch.probes().is_empty() && scratch.json(&["sessions"]).is_empty());
}
