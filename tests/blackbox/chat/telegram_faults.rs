//! A probe survives what can go wrong between zapbox and the phone, and silence is still a no.

use std::time::Duration;

use zapbox_test_support::telegram::{ChatKind, Fault, Standing, Telegram};
use zapbox_test_support::{Signal, send, wait_until};

use crate::chat::telegram::{approve, ends, linked, recorded_probe};
use crate::common::{AWAIT_GO, COMMIT, SHORT_TIMEOUT};

fn count(telegram: &Telegram, text: &str) -> usize {
    telegram
        .messages()
        .iter()
        .filter(|message| message.text.contains(text))
        .count()
}

#[test]
fn a_killed_serve_is_replaced_and_the_same_message_still_works() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let session = scratch.sh(COMMIT).spawn();
    let message = recorded_probe(&telegram);
    telegram.kill_serve();
    telegram.owner().tap(&message, "Approve");
    session.finish().succeeds();
    ends(&telegram, &message, COMMIT);
    assert_eq!((scratch.commits(), count(&telegram, COMMIT)), (1, 1));
}

#[test]
fn a_probe_that_was_settled_while_nothing_served_is_closed_without_its_text() {
    let (scratch, telegram) = linked(ChatKind::Private);
    // Otherwise the ledger keeps the text on purpose.
    scratch.configure("[ledger]\ncommands = 'hash'");
    let mut serve = scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("serving @");
    let mut session = scratch.sh(&format!("{COMMIT}-hunter2")).spawn();
    let message = recorded_probe(&telegram);
    serve.signal(Signal::SIGSTOP);
    scratch.deny(&session.probe());
    session.finish().exits(126);
    drop(serve);
    let search = ["grep", "-rq", "-D", "skip", "hunter2"];
    scratch.bare(search).arg(scratch.state()).run().exits(1);

    let _serve = scratch.zapbox(["serve"]).spawn();
    ends(&telegram, &message, "hunter2");
    assert_eq!(telegram.wait_for_text("Denied").reply_to, Some(message.id));
}

#[test]
fn a_message_whose_confirmation_was_lost_is_sent_again_and_both_work() {
    let (scratch, telegram) = linked(ChatKind::Private);
    telegram.fail("sendMessage", 1, Fault::LostReply);
    let session = scratch.sh(COMMIT).spawn();
    let copies = telegram.probes(2);
    telegram.owner().tap(&copies[0], "Approve");
    session.finish().succeeds();
    copies
        .iter()
        .for_each(|copy| ends(&telegram, copy, "Approved"));
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn server_errors_and_conflicts_only_delay() {
    let (scratch, telegram) = linked(ChatKind::Private);
    for method in [
        "sendMessage",
        "getUpdates",
        "editMessageText",
        "answerCallbackQuery",
    ] {
        telegram.fail(method, 2, Fault::BadGateway);
    }
    telegram.fail("getUpdates", 1, Fault::Conflict);
    let session = scratch.sh(COMMIT).spawn();
    approve(&telegram);
    session.finish().succeeds();
    assert_eq!(telegram.messages().len(), 1);
}

#[test]
fn a_send_that_is_never_answered_times_out_and_is_tried_again() {
    let (scratch, telegram) = linked(ChatKind::Private);
    telegram.fail("sendMessage", 1, Fault::Hang);
    let session = scratch.sh(COMMIT).spawn();
    approve(&telegram);
    session
        .finish()
        .succeeds()
        .says("Telegram cannot be reached");
}

#[test]
fn retry_after_is_honoured_and_then_the_probe_goes_before_the_edit() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.sh(&format!("{COMMIT}; {COMMIT}2")).spawn();
    let first = telegram.probe();
    telegram.fail("editMessageText", 1, Fault::RetryAfter(10));
    telegram.owner().tap(&first, "Approve");
    session.wait_for("the second probe", |_| {
        scratch
            .probes()
            .pop()
            .filter(|probe| probe.action.ends_with('2'))
    });
    ends(&telegram, &first, "Approved");
    approve(&telegram);
    session.finish().succeeds();

    let (sends, edits) = (
        telegram.requests("sendMessage"),
        telegram.requests("editMessageText"),
    );
    assert_eq!(telegram.count_status(429), 1);
    assert!(edits[1].at - edits[0].at >= Duration::from_secs(10));
    assert!(sends[1].at < edits[1].at);
}

#[test]
fn a_busy_group_gets_its_probes_and_its_edits_wait() {
    let (scratch, telegram) = linked(ChatKind::Supergroup);
    let session = scratch
        .sh(&format!("for n in $(seq 12); do {COMMIT}$n; done"))
        .spawn();
    for n in 1..=12 {
        let message = telegram.wait_for_text(&format!("{COMMIT}{n}\n"));
        telegram.owner().tap(&message, "Approve");
    }
    session.finish().succeeds();
    assert_eq!((scratch.commits(), telegram.count_status(429)), (12, 0));
}

#[test]
fn when_telegram_cannot_be_reached_the_terminal_says_so_and_the_deadline_denies() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut serve = scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("serving @");
    telegram.go_offline();
    let outcome = scratch
        .sh(COMMIT)
        .options(["--probe-timeout", SHORT_TIMEOUT])
        .run();
    outcome.exits(126).never_says(&telegram.secret());
    assert_eq!(
        outcome.stderr.matches("Telegram cannot be reached").count(),
        1,
        "{outcome}"
    );

    let mut session = scratch.sh(COMMIT).spawn();
    session.wait_for_text("has not reached the phone");
    telegram.go_online();
    approve(&telegram);
    session.finish().succeeds();
    assert_eq!((scratch.commits(), count(&telegram, COMMIT)), (1, 1));
}

#[test]
fn the_terminal_is_told_when_the_bot_is_blocked_or_answers_cannot_come_in() {
    let (scratch, telegram) = linked(ChatKind::Private);
    telegram.set_standing(Standing::Removed);
    scratch.sh(COMMIT).spawn().wait_for_text("unblock it");

    telegram.set_standing(Standing::Member);
    telegram.set_webhook();
    let mut session = scratch.sh(COMMIT).spawn();
    session.wait_for_text("cannot be answered from the phone");
    assert!(session.stderr().contains("webhook") && telegram.has_webhook());
}

#[test]
fn a_probe_that_telegram_refuses_holds_up_no_other() {
    let (scratch, telegram) = linked(ChatKind::Private);
    telegram.fail(
        "sendMessage",
        1,
        Fault::Error(400, "Bad Request: unheard of"),
    );
    let mut refused = scratch.sh(COMMIT).spawn();
    refused.wait_for_text("unheard of");
    let session = scratch.sh(&format!("{COMMIT}2")).spawn();
    telegram
        .owner()
        .tap(&telegram.wait_for_text("-m x2"), "Approve");
    session.finish().succeeds();
}

#[test]
fn a_tap_that_waited_out_a_sleep_past_the_deadline_changes_nothing() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch
        .sh(COMMIT)
        .options(["--probe-timeout", SHORT_TIMEOUT])
        .spawn();
    let message = recorded_probe(&telegram);
    let serve = telegram.serve_pids()[0];
    session.signal(Signal::SIGSTOP);
    send(serve, Signal::SIGSTOP);
    telegram.owner().seconds_ago(60).tap(&message, "Approve");
    telegram.owner().seconds_ago(3600).reply(&message, "stale");
    wait_until("the deadline has passed", || scratch.probes().is_empty());

    send(serve, Signal::SIGCONT);
    ends(&telegram, &message, "Expired");
    telegram.wait_until_read();
    session.signal(Signal::SIGCONT);
    session.finish().exits(126);
    assert_eq!((scratch.commits(), count(&telegram, "Too late")), (0, 0));
}

#[test]
fn a_waiting_probe_follows_its_group_to_a_forum() {
    let (scratch, telegram) = linked(ChatKind::Group);
    let session = scratch.sh(COMMIT).spawn();
    telegram.probe();
    let chat = telegram.migrate(ChatKind::Forum);
    let message = telegram.wait("the probe in the new chat", |telegram| {
        telegram
            .messages()
            .into_iter()
            .find(|message| message.chat == chat)
    });
    telegram.owner().tap(&message, "Approve");
    session.finish().succeeds();
}

#[test]
fn a_group_that_became_a_forum_gets_topics() {
    let (scratch, telegram) = linked(ChatKind::Group);
    let _serve = scratch.zapbox(["serve"]).spawn();
    telegram.migrate(ChatKind::Forum);
    telegram.wait_until_read();
    let _session = scratch.sh(COMMIT).spawn();
    assert!(telegram.probe().thread.is_some());
}

#[test]
fn a_migration_is_followed_though_no_update_tells_of_it() {
    let (scratch, telegram) = linked(ChatKind::Group);
    telegram.keep_failing("getUpdates", Fault::BadGateway);
    let chat = telegram.migrate(ChatKind::Forum);
    let session = scratch.sh(COMMIT).spawn();
    let message = telegram.probe();
    assert!(message.chat == chat && message.thread.is_some());
    telegram.heal();
    approve(&telegram);
    session.finish().succeeds();
}

#[test]
fn a_revoked_token_is_reported_and_a_new_one_is_taken_up() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.sh(&format!("{AWAIT_GO}; {COMMIT}")).spawn();
    telegram.wait_for_poll();
    let old = telegram.secret();
    telegram.change_token();
    scratch.write("go", "");
    session.wait_for_text("does not accept the bot's token");

    telegram.connect(&scratch).run().succeeds();
    approve(&telegram);
    session
        .finish()
        .succeeds()
        .never_says(&old)
        .never_says(&telegram.secret());
}

#[test]
fn a_deleted_message_and_odd_updates_stall_nothing() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.sh(&format!("{COMMIT}; {COMMIT}2")).spawn();
    telegram.delete(&recorded_probe(&telegram));
    telegram.push_update("message", serde_json::json!({"chat": "of a new shape"}));
    telegram.wait_until_read();
    telegram.renumber_updates(7);
    scratch.approve(&session.probe());
    approve(&telegram);
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 2);
}

#[test]
fn after_a_disconnect_a_button_does_nothing() {
    let (scratch, telegram) = linked(ChatKind::Private);
    let mut session = scratch.sh(COMMIT).spawn();
    let message = telegram.probe();
    scratch.zapbox(["medium", "disconnect"]).run().succeeds();
    telegram.owner().tap(&message, "Approve");
    wait_until("serve has left", || telegram.serve_pids().is_empty());
    assert_eq!(scratch.commits(), 0);
    scratch.approve(&session.probe());
    session.finish().succeeds();
}
