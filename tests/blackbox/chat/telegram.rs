//! A probe reaches the phone whole, and only the owner's first answer counts.

use zapbox_test_support::telegram::{ChatKind, Message, OWNER, Standing, Telegram};
use zapbox_test_support::{Scratch, Signal, wait_until};

use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE, SHORT_TIMEOUT};

pub fn linked(kind: ChatKind) -> (Scratch, Telegram) {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, kind);
    (scratch, telegram)
}

/// Waits until `message` has lost its buttons, and checks what it says then.
#[track_caller]
pub fn ends(telegram: &Telegram, message: &Message, words: &str) {
    let text = telegram.settled(message).text;
    assert!(text.contains(words), "{words} in {text}");
}

/// Approves the oldest probe in the chat, and returns its message.
#[track_caller]
pub fn approve(telegram: &Telegram) -> Message {
    let message = telegram.probe();
    telegram.owner().tap(&message, "Approve");
    ends(telegram, &message, "Approved");
    message
}

fn commit_with(message: &str) -> [&str; 6] {
    ["git", "commit", "-q", "--allow-empty", "-m", message]
}

/// Returns once `serve` has recorded the message, which it does before it hears the next update.
pub fn recorded_probe(telegram: &Telegram) -> Message {
    let message = telegram.probe();
    telegram.wait("the confirmation", |telegram| {
        telegram.requests("sendMessage").last()?.status()
    });
    telegram.owner().forge(&message, "nothing").answer();
    message
}

#[test]
fn the_message_shows_the_probe_and_the_tap_decides() {
    let (scratch, telegram) = linked(ChatKind::Private);
    for (label, status, ending) in [("Deny", 126, "Denied"), ("Approve", 0, "Approved")] {
        let mut session = scratch.sh(COMMIT).spawn();
        let (probe, message) = (session.probe(), telegram.probe());
        let project = format!("Project: {}", scratch.project().display());
        let folder = format!("Folder: {}", probe.cwd);
        for part in [
            COMMIT_RULE,
            "Reason: ",
            "Agent: sh",
            &project,
            &folder,
            "Allow covers: ",
            "in 15 min",
            &probe.id,
        ] {
            assert!(message.text.contains(part), "{part} in {}", message.text);
        }
        assert!(message.code.contains(&probe.action));
        assert_eq!(
            message.labels(),
            ["Approve", "Deny", "Allow 10 minutes", "Allow this session"]
        );
        assert!(!message.previews && !message.silent);
        assert_eq!(scratch.commits(), 0);

        assert!(
            telegram
                .owner()
                .tap(&message, label)
                .answer()
                .contains(ending)
        );
        session.finish().exits(status);
        ends(&telegram, &message, ending);
        assert!(telegram.current(&message).text.contains(COMMIT));
    }
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn the_message_names_what_a_push_puts_at_stake() {
    let (scratch, telegram) = linked(ChatKind::Private);
    scratch.git(commit_with("x").iter().skip(1));
    scratch.git(["init", "-q", "--bare", "remote.git"]);
    scratch.git(["remote", "add", "origin", "remote.git"]);
    scratch.git(["branch", "-M", "topic"]);
    let _session = scratch.sh("git push origin topic").spawn();
    let text = telegram.probe().text;
    let stake = text.lines().find(|line| line.starts_with("At stake: "));
    assert!(
        stake.is_some_and(|line| line.contains("topic") && line.contains("origin")),
        "{text}"
    );
}

#[test]
fn an_allowance_button_covers_the_next_commit() {
    let (scratch, telegram) = linked(ChatKind::Private);
    for (label, ending) in [
        ("10 minutes", "allowed for 10 min"),
        ("session", "allowed for the session"),
    ] {
        let session = scratch.sh(&format!("{COMMIT} && {COMMIT}2")).spawn();
        let message = telegram.probe();
        telegram.owner().tap(&message, label);
        session.finish().succeeds();
        ends(&telegram, &message, ending);
    }
    assert_eq!((scratch.commits(), telegram.messages().len()), (4, 2));
}

#[test]
fn a_reply_denies_with_its_words() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let session = scratch.sh(COMMIT).spawn();
    let message = recorded_probe(&telegram);
    telegram.owner().reply(&message, "run the <tests> first");
    session.finish().exits(126).says("run the <tests> first");
    ends(&telegram, &message, "Denied: run the <tests> first");

    let late = telegram.owner().reply(&message, "and again");
    assert_eq!(telegram.wait_for_text("Too late").reply_to, Some(late.id));
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn nobody_but_the_owner_in_the_linked_chat_can_answer() {
    let (scratch, telegram) = linked(ChatKind::Supergroup);
    let session = scratch.sh(COMMIT).spawn();
    let message = recorded_probe(&telegram);
    let data = &message.button("Approve").data;
    let elsewhere = telegram.owner().in_chat(OWNER).send("hello");
    let other = telegram.owner().send("another message");
    for tap in [
        telegram.stranger().tap(&message, "Approve"),
        telegram.anonymous_admin().tap(&message, "Approve"),
        telegram.owner().in_chat(OWNER).forge(&elsewhere, data),
        telegram.owner().forge(&other, data),
        telegram.owner().forge(&message, "approve"),
        telegram.owner().forge(&message, &data[1..]),
    ] {
        assert!(tap.answer().contains("Nothing changed"), "{}", tap.answer());
    }
    telegram.stranger().reply(&message, "no");
    telegram.anonymous_admin().reply(&message, "no");
    telegram.owner().forwarding().reply(&message, "no");
    telegram.owner().reply(&other, "no");
    telegram.wait_until_read();
    assert_eq!((scratch.probes().len(), scratch.commits()), (1, 0));

    approve(&telegram);
    session.finish().succeeds();
}

#[test]
fn a_button_works_once_and_for_its_own_probe() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let session = scratch.sh(&format!("{COMMIT}; {COMMIT}2")).spawn();
    let first = telegram.probe();
    let tap = telegram.owner().tap(&first, "Approve");
    telegram.settled(&first);
    let second = telegram.probe();
    tap.replay();
    assert!(
        telegram
            .owner()
            .tap(&first, "session")
            .answer()
            .contains("Too late")
    );
    let moved = telegram
        .owner()
        .forge(&second, &first.button("Approve").data);
    assert!(moved.answer().contains("not valid"));
    assert_eq!((scratch.probes().len(), scratch.commits()), (1, 1));

    telegram.owner().tap(&second, "Deny");
    session.finish().exits(126);
}

#[test]
fn a_probe_that_ends_elsewhere_says_how() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.sh(COMMIT).spawn();
    let message = telegram.probe();
    scratch.deny(&session.probe());
    ends(&telegram, &message, "Denied from another terminal");
    assert!(
        telegram
            .owner()
            .tap(&message, "Approve")
            .answer()
            .contains("it was denied")
    );

    let mut session = scratch.sh(COMMIT).spawn();
    let message = telegram.probe();
    session.signal(Signal::SIGKILL);
    ends(&telegram, &message, "Withdrawn");

    let session = scratch
        .sh(COMMIT)
        .options(["--probe-timeout", SHORT_TIMEOUT])
        .spawn();
    ends(&telegram, &telegram.probe(), "Expired");
    session.finish().exits(126);
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn the_phone_is_asked_after_the_grace_and_either_side_may_win() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut tty = scratch.sh(COMMIT).options(["--grace", "10m"]).tty();
    tty.wait_for_text("y approve");
    // A later probe has overtaken it, so it is being held back.
    let headless = scratch.session(commit_with("headless")).spawn();
    assert!(approve(&telegram).text.contains("headless"));
    headless.finish().succeeds();
    tty.send("n");
    assert_eq!((tty.finish(), telegram.messages().len()), (126, 1));

    let mut tty = scratch.sh(COMMIT).options(["--grace", "1"]).tty();
    let message = telegram.probe();
    tty.wait_for_text("y approve");
    tty.send("y");
    assert_eq!(tty.finish(), 0);
    ends(&telegram, &message, "Approved in the terminal");

    let mut tty = scratch.sh(COMMIT).options(["--grace", "1"]).tty();
    tty.wait_for_text("y approve");
    approve(&telegram);
    assert_eq!((tty.finish(), scratch.commits()), (0, 3));
    assert!(!tty.text().contains("y approve"));
}

#[test]
fn the_owner_hears_of_a_wait_for_input_and_of_an_unattended_end() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut tty = scratch
        .sh(&format!("{AWAIT_GO}; exit 3"))
        .options(["--grace", "1"])
        .tty();
    assert!(
        telegram
            .wait_for_text("waiting for input")
            .text
            .contains("sh in app")
    );
    scratch.write("go", "");
    assert_eq!(tty.finish(), 3);
    telegram.wait_for_text("with status 3");
    assert_eq!(telegram.messages().len(), 2);
}

#[test]
fn hidden_characters_and_markup_arrive_as_text() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let session = scratch
        .session(commit_with(
            "</pre><b>&lt=1\t\r\u{202e}a\u{30a}\u{200b} https://example.com",
        ))
        .spawn();
    let shown = r"</pre><b>&lt=1\t\r\u202ea\u030a\u200b https://example.com";
    let message = approve(&telegram);
    assert!(
        message.code.iter().any(|code| code.contains(shown)),
        "{}",
        message.text
    );
    session.finish().succeeds();
}

#[test]
fn a_long_command_arrives_whole_and_a_reply_to_any_part_denies() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let long = format!("{}{}end", "😀<&".repeat(2000), " ".repeat(5000));
    let mut session = scratch.session(commit_with(&long)).spawn();
    let last = telegram.probe();
    let parts = telegram.messages();
    let shown: String = parts
        .iter()
        .filter_map(|part| part.code.last().cloned())
        .collect();
    assert_eq!(shown, session.probe().action);
    assert_eq!(parts.last().map(|part| part.id), Some(last.id));

    telegram.owner().reply(&parts[0], "too long");
    session.finish().exits(126).says("too long");
    ends(&telegram, &last, "Denied");
}

#[test]
fn a_command_too_long_to_show_can_be_approved_only_at_a_terminal() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.session(commit_with(&"x".repeat(30_000))).spawn();
    let message = telegram.probe();
    assert_eq!(message.labels(), ["Deny"]);
    assert!(message.text.contains("Cut short") && message.text.contains("terminal"));
    scratch.approve(&session.probe());
    session.finish().succeeds();
}

#[test]
fn each_session_has_a_topic_which_is_made_again_when_it_is_lost() {
    let (scratch, telegram) = linked(ChatKind::Forum);
    // It does not wait for the edit, which a busy group puts off.
    let approve_in_topic = |number: u8| {
        let message = telegram.wait_for_text(&format!("{COMMIT}{number}"));
        telegram.owner().tap(&message, "Approve").answer();
        message.thread.expect("a topic")
    };
    let other = scratch.sh(&format!("{COMMIT}0")).spawn();
    let mut topics = vec![approve_in_topic(0)];
    other.finish().succeeds();

    let next = format!("{AWAIT_GO}; rm go");
    let script = format!("{COMMIT}1; {COMMIT}2; {next}; {COMMIT}3; {next}; {COMMIT}4");
    let session = scratch.sh(&script).spawn();
    topics.push(approve_in_topic(1));
    assert_eq!(approve_in_topic(2), topics[1]);
    telegram.delete_topic(topics[1]);
    scratch.write("go", "");
    topics.push(approve_in_topic(3));
    telegram.close_topic(topics[2]);
    scratch.write("go", "");
    topics.push(approve_in_topic(4));
    session.finish().succeeds();

    assert!(topics.is_sorted_by(|one, next| one < next), "{topics:?}");
    assert!(
        telegram
            .topics()
            .iter()
            .all(|(_, name)| name.starts_with("sh in app"))
    );
}

#[test]
fn without_the_right_to_make_topics_the_main_chat_is_used_and_the_right_is_named() {
    let (scratch, telegram) = linked(ChatKind::Forum);
    telegram.set_standing(Standing::Admin);
    let session = scratch.sh(COMMIT).spawn();
    assert_eq!(approve(&telegram).thread, None);
    telegram.wait_for_text("Manage Topics");
    session.finish().succeeds();
}

#[test]
fn serve_comes_with_a_session_and_leaves_after_it_however_that_ends() {
    let (scratch, telegram) = linked(ChatKind::Private);
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mut session = scratch.sh(AWAIT_GO).spawn();
        wait_until("serve runs", || !telegram.serve_pids().is_empty());
        session.signal(signal);
        wait_until("serve has left", || telegram.serve_pids().is_empty());
    }
}

#[test]
fn a_serve_by_hand_takes_over_and_a_second_one_is_refused() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let session = scratch.sh(COMMIT).spawn();
    telegram.probe();
    let mut serve = scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("serving @");
    wait_until("one serve is left", || {
        telegram.serve_pids() == [serve.pid()]
    });
    scratch
        .zapbox(["serve"])
        .run()
        .exits(1)
        .says("already running");

    approve(&telegram);
    session.finish().succeeds();
    assert_eq!(telegram.messages().len(), 1);
}
