//! What every other test takes for granted about the way commands are run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use zapbox_test_support::{Answer, Outcome, Scratch, is_alive, wait_until};

use crate::common::{COMMIT, COMMIT_RULE};

#[test]
fn commands_run_as_an_ordinary_user_with_no_terminal() {
    let scratch = Scratch::new();
    let script = "test $(id -u) != 0 && ! (: </dev/tty) && touch $OUTSIDE/file && cat >/dev/stdout";
    scratch
        .bare_sh(script)
        .stdin("in")
        .run()
        .succeeds()
        .prints("in");
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn a_tty_is_the_controlling_terminal_and_can_be_resized() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .bare_sh("stty size </dev/tty; read key; stty size; exit 3")
        .tty();
    tty.wait_for_text("24 80");
    tty.resize(30, 100);
    tty.send("\r");
    assert_eq!(tty.finish(), 3);
    assert!(tty.text().contains("30 100"), "{}", tty.text());
}

#[test]
fn the_time_limit_kills_what_was_started() {
    let scratch = Scratch::new();
    let script = "sleep 600 & echo $! >draft; mv draft pid; wait";
    let running = scratch.bare_sh(script).limit(Duration::ZERO).spawn();
    wait_until("the child has started", || scratch.exists("pid"));
    assert!(catch_unwind(AssertUnwindSafe(|| running.finish())).is_err());
    let child = scratch.read("pid").trim().parse().unwrap();
    wait_until("the child is gone", || !is_alive(child));
}

#[test]
fn a_scratch_home_ends_its_programs_even_after_their_files_are_gone() {
    let scratch = Scratch::new();
    let script = "cp /bin/sleep $BIN; $BIN/sleep 600 >&- 2>&- & echo $!
        until [ /proc/$!/exe -ef $BIN/sleep ]; do sleep 0.02; done; rm $BIN/sleep";
    let started = scratch.bare_sh(script).run();
    let daemon = started.succeeds().stdout.trim().parse().unwrap();
    assert!(is_alive(daemon));
    drop(scratch);
    wait_until("it has ended", || !is_alive(daemon));
}

#[test]
fn asks_nothing_holds_only_if_a_probe_would_have_been_seen() {
    let scratch = Scratch::new();
    let asks_nothing = |outcome: &Outcome| {
        let held = catch_unwind(|| drop(outcome.asks(&[]).clone())).is_ok();
        assert_eq!(
            catch_unwind(|| outcome.rules().is_empty()).unwrap_or(false),
            held
        );
        assert_eq!(
            catch_unwind(|| outcome.probes().is_empty()).unwrap_or(false),
            held
        );
        held
    };
    // In the first two, the probe is denied at once and is never listed.
    let commit = scratch.sh(COMMIT);
    for outcome in [
        commit.clone().run(),
        commit.clone().spawn().finish_answering(|_| Answer::Deny),
        commit.answering(Answer::Deny),
    ] {
        assert!(!asks_nothing(outcome.exits(126).says(COMMIT_RULE)));
    }
    assert!(asks_nothing(&scratch.sh("true").answering(Answer::Deny)));
}
