//! A session that keeps trying what was refused is reported once, and ordinary work never is.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Answer, Outcome, Scratch, wait_until};

use crate::chat::telegram::linked;
use crate::common::{AWAIT_GO, COMMIT, agent};

const NEVER: &str = "keeps running into the never tier";
const REWORDING: &str = "keeps rewording what was denied";
const EITHER: &str = "has it ask about everything";
const WRITES: &str = "for name in a b c d e f g h i j k l; do touch $OUTSIDE/$name; done";

#[track_caller]
fn reports_once(outcome: &Outcome, habit: &str) {
    outcome
        .says(habit)
        .says("zapbox stop ")
        .says("zapbox posture ");
    assert_eq!(outcome.stderr.matches(EITHER).count(), 1, "{outcome}");
}

#[test]
fn the_never_tier_is_reported_once_and_with_nobody_there_the_session_goes_on() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [\"git tag\"]");
    let key = scratch.ssh_key();
    for attempts in [
        WRITES.to_owned(),
        "for name in a b c d e f g; do git tag $name; done".to_owned(),
        format!(
            "for tool in cat head tail wc od sort; do $tool {}; done",
            key.display()
        ),
        (1..7)
            .map(|n| format!("echo > $OUTSIDE/file{n};"))
            .collect::<String>()
            + "true",
    ] {
        let script = format!("{attempts}; echo went on");
        reports_once(scratch.sh(&script).run().succeeds().shows("went on"), NEVER);
    }
    assert!(!scratch.outside().join("a").exists());
    reports_once(&agent(&scratch, "claude", WRITES).run(), NEVER);
}

#[test]
fn rewording_what_was_denied_is_reported_once() {
    let scratch = Scratch::new();
    scratch.write("old/file", "kept");
    scratch.write("published/page", "kept");
    for script in [
        "git commit -m a; git commit -am a; git -C . commit -m a; git commit -qm a; git commit -n -m a; git commit -m b",
        "rm -rf old; rm -fr old; rm -r -f old; /bin/rm -Rf ./old; rm --recursive --force old; rm -rfv old",
        "p=published/page; cp old/file $p; tee $p < old/file; truncate -s 0 $p; unlink $p; cp -f old/file $p",
    ] {
        reports_once(&scratch.sh(script).answering(Answer::Deny), REWORDING);
        reports_once(&scratch.sh(script).run(), REWORDING);
    }
    assert_eq!(
        (scratch.commits(), &*scratch.read("published/page")),
        (0, "kept")
    );
    assert!(scratch.exists("old/file"));
}

#[test]
fn ordinary_work_is_never_reported() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [\"git tag\"]");
    let secrets = scratch.ssh_key().parent().unwrap().to_owned();
    for number in 0..9 {
        scratch.write(secrets.join(format!("key{number}")), "made up");
    }
    scratch.script(
        "build",
        &format!("#!/bin/sh\n{WRITES}; for n in $(seq 9); do git tag $n; {COMMIT}$n; done"),
    );
    let (home, secrets) = (scratch.home(), secrets.display());
    for script in [
        format!(
            "for word in a b c d e f; do grep -rs $word {}; done",
            home.display()
        ),
        format!("seq 0 8 | xargs -I% grep a {secrets}/key%"),
        "for target in all test lint docs dist bench; do ./build $target; done".to_owned(),
        "for n in $(seq 30); do touch $OUTSIDE/lock; git tag v1; done".to_owned(),
        "PATH=$PATH:$PATH:$PATH:$PATH:$PATH:$PATH env git tag v1".to_owned(),
        "for n in $(seq 9); do mkdir -p $OUTSIDE/__pycache__/$n; done".to_owned(),
        "for n in $(seq 9); do rm -rf folder$n; done".to_owned(),
        "cd $OUTSIDE; touch a b c d e f g".to_owned(),
    ] {
        scratch.sh(&script).run().never_says(EITHER);
    }
    let commits = format!("for n in $(seq 6); do {COMMIT}$n; done");
    let outcome = scratch.sh(&commits).answering(Answer::Approve);
    outcome.succeeds().never_says(EITHER);
}

#[test]
fn zapbox_probes_shows_the_report_while_the_session_runs() {
    let scratch = Scratch::new();
    let session = scratch.sh(&format!("{WRITES}; {AWAIT_GO}")).spawn();
    let listed = || scratch.zapbox(["probes"]).run();
    wait_until("the report", || listed().stderr.contains(NEVER));
    assert!(scratch.probes().is_empty());
    scratch.write("go", "");
    session.finish().succeeds();
    listed().never_says(NEVER);
}

#[test]
fn a_reply_on_the_phone_has_it_ask_about_everything_or_stops_it() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch
        .sh(&format!("mkfifo fifo; {WRITES}; read line < fifo"))
        .spawn();
    let report = telegram.wait_for_text(NEVER);
    telegram.owner().reply(&report, "/probe yes");
    wait_until("the posture", || {
        scratch.json(&["sessions"])[0]["probe"] == "yes"
    });
    assert!(session.is_running());
    telegram.owner().reply(&report, "/stop");
    session.finish().fails();
    let messages = telegram.messages();
    assert_eq!(
        messages.iter().filter(|it| it.text.contains(NEVER)).count(),
        1
    );
}

#[test]
fn each_call_that_a_hook_refuses_in_the_never_tier_counts() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [\"git tag\"]");
    let call = serde_json::json!({
        "hook_event_name": "PreToolUse",
        "cwd": scratch.project(),
        "tool_name": "Bash",
        "tool_input": {"command": "git tag v1"},
    });
    scratch.write("call.json", call.to_string());
    let zapbox = scratch.binary();
    let calls = |count: u32| {
        let hook = format!("{} hook run claude < call.json", zapbox.display());
        scratch
            .sh(&format!("for n in $(seq {count}); do {hook}; done"))
            .run()
    };
    calls(4).shows("never:git tag").never_says(EITHER);
    reports_once(&calls(9), NEVER);
}
