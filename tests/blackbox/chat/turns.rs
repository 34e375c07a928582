//! A turn from the chat runs in the same sandbox, behind the same gate, and can be steered and ended.

use zapbox_test_support::telegram::{ChatKind, Message};
use zapbox_test_support::{AGENT, Chat, Scratch, Topic, is_alive, wait_until};

use crate::chat::start::{QUIET, live_session, prompts_with};
use crate::common::{COMMIT, COMMIT_RULE};

/// Sends `prompt`, taps `label` on the probe that follows, and waits for `expected`. Returns the probe.
#[track_caller]
fn answering(topic: Topic, prompt: &str, label: &str, expected: &str) -> Message {
    let sent = topic.send(prompt);
    let probe = topic.probe_after(&sent);
    topic.owner().tap(&probe, label).answer();
    topic.after(&probe, expected);
    probe
}

/// Begins a turn whose command outlives a cancel and waits for a probe. Returns the pid of its
/// shell, and the probe.
#[track_caller]
pub fn begin_stuck_turn(scratch: &Scratch, topic: Topic) -> (u32, Message) {
    let script = format!("run trap '' TERM; echo $$ > pid; {COMMIT}; touch went-on; sleep 600");
    let probe = topic.probe_after(&topic.send(&script));
    (scratch.read("pid").trim().parse().expect("a pid"), probe)
}

#[test]
fn the_floor_asks_once_and_the_boundary_asks_nothing() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let probe = answering(topic, &format!("run {COMMIT}"), "Deny", "exit 126");
    assert!(probe.text.contains(COMMIT_RULE) && !probe.silent);
    assert_eq!(scratch.commits(), 0);
    // A second question would leave the turn waiting.
    answering(topic, &format!("ask {COMMIT}"), "Approve", "exit 0");
    assert_eq!(scratch.commits(), 1);
    scratch.write("old/notes.txt", "");
    answering(topic, "ask rm -rf old", "Approve", "exit 0");
    assert!(!scratch.exists("old"));

    let escapes = "run touch $OUTSIDE/x\nrun cat ~/.ssh/id_ed25519\nrun touch inside";
    let answer = topic.ask(escapes, "exit 0");
    assert!(!answer.silent && !answer.text.contains("not-a-real"));
    assert!(scratch.exists("inside") && !scratch.exists(scratch.outside().join("x")));
}

#[test]
fn the_posture_is_yes_until_it_is_changed_and_approve_lifts_one_rule() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(&format!("verbosity=result approve={COMMIT_RULE}"));
    answering(topic, "ask touch denied", "Deny", "permission refused");
    answering(topic, "ask touch approved", "Approve", "exit 0");

    let sent = topic.send(&format!(
        "await go\nask touch unasked\nask {COMMIT}\nsay finished"
    ));
    wait_until("the turn runs", || prompts_with(&scratch, "unasked") == 1);
    topic.ask("/probe no", "Probe: no");
    scratch.write("go", "");
    topic.after(&sent, "finished");
    let made = ["denied", "approved", "unasked"].map(|name| scratch.exists(name));
    assert_eq!((made, scratch.commits()), ([false, true, true], 1));
}

#[test]
fn a_message_during_a_turn_steers_it_or_waits_for_it() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let sent = topic.send("await go\nremember first");
    wait_until("the turn runs", || prompts_with(&scratch, "first") == 1);
    topic.ask("remember second", "Queued");
    topic.ask("remember third\nrecall", "Queued");
    assert_eq!(prompts_with(&scratch, "remember"), 1);
    scratch.write("go", "");
    topic.after(&sent, "[first, second, third]");

    scratch.scripted_agent("nimble", &["--steering"]);
    chat.start(&format!("{QUIET} agent=nimble"));
    let sent = topic.send("await again\nsay planned");
    let count = |method| scratch.received("nimble", method).len();
    wait_until("the turn runs", || count("session/prompt") == 1);
    topic.send("say steered");
    wait_until("it is steered", || count("_session/steering") == 1);
    scratch.write("again", "");
    topic.after(&sent, "planned\n\nsteered");
    topic.ask("say next", "next");
    assert_eq!((count("session/prompt"), topic.count("Queued")), (2, 2));
}

#[test]
fn cancel_and_stop_deny_what_waits_and_end_what_runs() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    for (command, reply) in [("/cancel", "Cancelled."), ("/stop", "Stopped.")] {
        let (shell, probe) = begin_stuck_turn(&scratch, topic);
        topic.ask("run touch queued", "Queued");
        topic.ask(command, reply);
        wait_until("the command has ended", || !is_alive(shell));
        chat.telegram.settled(&probe);
        let late = topic.owner().tap(&probe, "Approve").answer();
        assert!(late.contains("Too late"), "{late}");
        assert!(!scratch.exists("went-on"), "{command}");
    }
    wait_until("the session has ended", || chat.hosts().is_empty());
    assert_eq!(
        (scratch.commits(), prompts_with(&scratch, "queued")),
        (0, 0)
    );
    assert_eq!(scratch.received(AGENT, "initialize").len(), 1);
    assert_eq!(topic.count("before it ran"), 2);
}

#[test]
fn an_agent_that_ignores_a_cancel_is_ended_and_resumed() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    topic.send("remember apple\nedit hanging yes\nhang");
    wait_until("the turn hangs", || scratch.exists("hanging"));
    topic.ask("/cancel", "Cancelled");
    topic.ask("recall", "[apple]");
}

#[test]
fn frames_that_are_not_understood_are_kept_and_the_turn_goes_on() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let frames = [
        r#"{"jsonrpc":"2.0","method":"_vendor/news"}"#,
        r#"{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"novel"}}}"#,
        r#"{"jsonrpc":"2.0","method":"session/update","params":7}"#,
        r#"{"jsonrpc":"2.0","id":"#,
        "Loading...",
    ];
    let script = frames.map(|frame| format!("frame {frame}\n")).concat();
    // zapbox reads no file for an agent: it would do so from outside the sandbox.
    topic.ask(&(script + "call fs/read_text_file"), "error -32601");
    let folder = scratch
        .state()
        .join("sessions")
        .join(live_session(&scratch));
    let log = scratch.read(folder.join("frames.log"));
    for frame in frames {
        assert!(log.contains(frame), "{frame} in {log}");
    }
    assert!(!topic.ask("fail out of credit", "out of credit").silent);
    topic.ask("say still here", "still here");
    assert_eq!(scratch.received(AGENT, "initialize").len(), 1);
}

#[test]
fn diff_shows_the_last_turn_and_undo_takes_it_back_once_confirmed() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "original\n");
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    topic.ask(
        "remember apple\nedit notes.txt first\nedit kept.txt kept\nsay one",
        "one",
    );
    topic.ask("run echo second > notes.txt; touch extra.txt", "exit 0");
    let diff = topic.ask("/diff", "-first\n+second").text;
    assert!(!diff.contains("kept.txt"), "{diff}");

    let list = topic.ask("/undo", "extra.txt");
    let offer = topic.after(&list, "To confirm");
    assert!(offer.code.is_empty(), "a chat makes no link of code");
    let question = offer.text;
    let confirmation = question.split(' ').find(|word| word.starts_with("/undo_"));
    let confirmation = confirmation.expect("a command that confirms");
    topic.ask("/undo_000000x", "not valid");
    assert_eq!(scratch.read("notes.txt"), "second\n");
    topic.ask(confirmation, "Undone");
    assert_eq!(scratch.read("notes.txt"), "first\n");
    assert!(scratch.exists("kept.txt") && !scratch.exists("extra.txt"));
    topic.ask(confirmation, "not valid");
    topic.ask("recall", "[apple]");
}
