//! What a crash, a disconnect or a failing `serve` must not leave behind.

use std::time::{Duration, Instant};
use std::{fs, thread};

use zapbox_chat::tables::spool;
use zapbox_test_support::telegram::{ChatKind, Fault};
use zapbox_test_support::{Answer, Scratch, Signal, hand_over, wait_until};

use crate::chat::post_rig::Rig;
use crate::chat::telegram::linked;
use crate::common::COMMIT;
use crate::ledger::store::database;

#[test]
fn a_killed_sessions_probe_loses_its_text_to_the_next_session() {
    let scratch = Scratch::new();
    let mut killed = scratch.sh(COMMIT).patient().spawn();
    let text = scratch.state().join("probes").join(killed.probe().id);
    scratch.session(["true"]).run().succeeds();
    assert!(text.exists());

    killed.signal(Signal::SIGKILL);
    killed.finish();
    scratch.session(["true"]).run().succeeds();
    assert!(!text.exists());
}

#[test]
fn a_text_that_outlived_its_answer_is_removed() {
    let scratch = Scratch::new();
    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    let path = scratch.state().join("probes").join(&probe.id);
    let text = scratch.read(&path);
    scratch.answer(&probe, Answer::Deny);
    session.finish();
    // As after a crash between the answer and the removal.
    scratch.write(&path, text);
    scratch.zapbox(["probes"]).run().succeeds();
    assert!(!path.exists());
}

#[test]
fn only_a_file_that_can_still_be_sent_stays_in_the_spool() {
    let rig = Rig::new(ChatKind::Private);
    rig.telegram.keep_failing("sendDocument", Fault::Hang);
    rig.document("report.txt", b"waits");
    let folder = spool::folder(&rig.store, "a").unwrap();
    // As after a host's crash between the copy and its post.
    let orphan = rig.scratch.write(folder.join("out-orphan"), "lost");
    let mut serve = rig.serve();
    serve.wait_for_text("serving @");
    assert!(!orphan.exists());
    assert_eq!(folder.read_dir().unwrap().count(), 1);

    drop(serve);
    rig.scratch
        .zapbox(["medium", "disconnect"])
        .run()
        .succeeds();
    assert_eq!(folder.read_dir().unwrap().count(), 0);
    let posts =
        database(&rig.scratch).query_row("SELECT count(*) FROM posts", [], |row| row.get(0));
    assert_eq!(posts, Ok(0));
}

#[test]
fn a_serve_that_fails_is_started_ever_less_often() {
    let (scratch, _telegram) = linked(ChatKind::Private);
    scratch.write(scratch.state().join("chat-token"), "no token");
    hand_over(scratch.state());
    // Each `serve` makes this file before it reads the token.
    let lock = scratch.state().join("serve-stays.lock");
    fs::remove_file(&lock).unwrap();
    let mut session = scratch.session(["sleep", "60"]).spawn();
    wait_until("serve is started", || lock.exists());
    let (began, mut starts) = (Instant::now(), 0);
    while began.elapsed() < Duration::from_secs(12) {
        starts += usize::from(fs::remove_file(&lock).is_ok());
        thread::sleep(Duration::from_millis(50));
    }
    assert!((2..=6).contains(&starts), "{starts}");
    session.wait_for_text("`zapbox serve` does not start");
}
