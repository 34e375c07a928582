//! Bugs reported against other tools that ask through a chat, each with the input that showed it.

use zapbox_test_support::telegram::{ChatKind, Fault, Telegram};
use zapbox_test_support::{Scratch, wait_until};

use crate::common::{COMMIT, SHORT_TIMEOUT};

fn linked() -> (Scratch, Telegram) {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    (scratch, telegram)
}

/// <https://github.com/anthropics/claude-plugins-official/issues/794>
#[test]
fn two_sessions_share_one_token_and_each_gets_its_own_answer() {
    let (scratch, telegram) = linked();
    let approved = scratch.sh(&format!("{COMMIT}-approved")).spawn();
    let denied = scratch.sh(&format!("{COMMIT}-denied")).spawn();
    telegram.probes(2);

    let owner = telegram.owner();
    owner.tap(&telegram.wait_for_text("x-denied"), "Deny");
    denied.finish().exits(126);
    owner.tap(&telegram.wait_for_text("x-approved"), "Approve");
    approved.finish().succeeds();
    assert_eq!(scratch.git(["log", "--format=%s"]), "x-approved");
    assert_eq!(telegram.count_status(409), 0);
}

#[test]
fn ten_concurrent_runs_cause_no_conflict() {
    let (scratch, telegram) = linked();
    let names: Vec<String> = (0..10).map(|number| format!("repo{number}")).collect();
    for name in &names {
        scratch.git(["init", "--quiet", name]);
    }
    let start = |name| scratch.sh(&format!("cd {name} && {COMMIT}")).spawn();
    let sessions: Vec<_> = names.iter().map(start).collect();

    let probes = telegram.probes(10);
    wait_until("one serve is left", || telegram.serve_pids().len() == 1);
    for probe in &probes {
        telegram.owner().tap(probe, "Approve");
    }
    for (session, name) in sessions.into_iter().zip(&names) {
        session.finish().succeeds();
        assert_eq!(scratch.commits_in(name), 1);
    }
    assert_eq!(telegram.messages().len(), 10);
    assert_eq!(telegram.count_status(409), 0);
    assert_eq!(telegram.count_status(429), 0);
}

/// <https://github.com/anthropics/claude-plugins-official/issues/4003>
#[test]
fn a_restart_during_a_poll_and_a_conflict_leave_serve_hearing() {
    let (scratch, telegram) = linked();
    let session = scratch.sh(COMMIT).spawn();
    let probe = telegram.probe();
    telegram.wait_for_poll();

    telegram.fail("getUpdates", 1, Fault::Conflict);
    telegram.kill_serve();
    wait_until("the new serve meets a conflict", || {
        telegram.count_status(409) > 0
    });
    telegram.owner().tap(&probe, "Approve");
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 1);
}

/// <https://github.com/openclaw/openclaw/issues/64977>
#[test]
fn a_tap_is_handled_while_other_sends_are_stuck() {
    let (scratch, telegram) = linked();
    let first = scratch.sh(COMMIT).spawn();
    let probe = telegram.probe();
    for method in ["sendMessage", "editMessageText", "answerCallbackQuery"] {
        telegram.keep_failing(method, Fault::Hang);
    }
    let second = scratch.sh(&format!("{COMMIT}-second")).spawn();
    telegram.wait_for_requests("sendMessage", 2);

    telegram.owner().tap(&probe, "Approve");
    first.finish().succeeds();
    let sends = telegram.requests("sendMessage").len();
    assert_eq!(sends, 2, "the tap waited until the send was given up");

    telegram.heal();
    let probe = telegram.wait_for_text("x-second");
    telegram.owner().tap(&probe, "Approve");
    second.finish().succeeds();
    assert_eq!(scratch.commits(), 2);
}

/// <https://github.com/NousResearch/hermes-agent/pull/60897>
#[test]
fn a_tap_after_the_deadline_never_reads_as_approved() {
    let (scratch, telegram) = linked();
    let _serve = scratch.zapbox(["serve"]).spawn();
    telegram.wait_for_poll();
    let session = scratch
        .sh(COMMIT)
        .options(["--probe-timeout", SHORT_TIMEOUT])
        .spawn();
    let probe = telegram.probe();
    session.finish().exits(126);

    let answer = telegram.owner().tap(&probe, "Approve").answer();
    assert!(answer.contains("Too late"), "{answer}");
    let text = telegram.settled(&probe).text;
    assert!(text.contains("Expired"), "{text}");
    assert!(
        !format!("{answer}{text}")
            .to_lowercase()
            .contains("approved")
    );
    assert_eq!(scratch.commits(), 0);
}

/// <https://github.com/openclaw/openclaw/issues/122886>
#[test]
fn an_update_is_not_acted_on_again_after_a_restart() {
    let (scratch, telegram) = linked();
    let session = scratch.sh(&format!("{COMMIT} && {COMMIT}")).spawn();
    let first = telegram.probe();

    // The poll that waits brings the tap, and the one that would confirm it never arrives.
    telegram.wait_for_poll();
    telegram.keep_failing("getUpdates", Fault::Hang);
    let polls = telegram.requests("getUpdates").len();
    telegram.owner().tap(&first, "Approve").answer();
    telegram.settled(&first);
    let second = telegram.probe();
    telegram.wait_for_requests("getUpdates", polls + 1);
    telegram.kill_serve();
    telegram.heal();

    telegram.wait_until_read();
    assert_eq!(scratch.probes().len(), 1);
    telegram.owner().tap(&second, "Deny").answer();
    session.finish().exits(126);
    assert_eq!(scratch.commits(), 1);
    assert_eq!(telegram.requests("answerCallbackQuery").len(), 2);
}

/// <https://github.com/adolfousier/opencrabs/issues/1322>
#[test]
fn a_closed_port_puts_the_token_in_no_output_and_no_other_file() {
    let (scratch, telegram) = linked();
    telegram.go_offline();
    let secret = telegram.secret();

    let connect = telegram.connect(&scratch).run();
    connect.fails().says("refused").never_says(&secret);
    let mut serve = scratch.zapbox(["serve"]).spawn();
    serve.wait_for_text("refused");
    let mut session = scratch.sh(COMMIT).spawn();
    session.wait_for_text("refused");
    scratch.deny(&session.probe());
    session.finish().exits(126).never_says(&secret);
    scratch.zapbox(["medium", "list"]).run().never_says(&secret);
    assert!(!(serve.stdout() + &serve.stderr()).contains(&secret));

    let grep = scratch.bare(["grep", "-rlF", "-D", "skip", "-e", &secret]);
    let holders = grep.arg(scratch.home()).arg(scratch.temp()).run().stdout;
    assert_eq!(
        holders.lines().count(),
        1,
        "only the token's file: {holders}"
    );
}

/// <https://github.com/openclaw/openclaw/issues/67396>
#[test]
fn a_command_of_5000_characters_arrives_whole_before_its_buttons() {
    let (scratch, telegram) = linked();
    let words: String = (0..1000).map(|number| format!("w{number:04}")).collect();
    let session = scratch.sh(&format!("{COMMIT}{words}")).spawn();
    let probe = telegram.probe();

    let pages = telegram.messages();
    let code: String = pages.iter().map(|page| page.code.concat()).collect();
    assert!(code.contains(&format!("{COMMIT}{words}")), "{pages:#?}");
    assert_eq!(pages.last().map(|page| page.id), Some(probe.id));

    telegram.owner().tap(&probe, "Approve");
    session.finish().succeeds();
    assert_eq!(scratch.git(["log", "--format=%s"]), format!("x{words}"));
}

/// <https://github.com/slopus/happy/issues/229>
#[test]
fn a_session_begun_at_a_terminal_is_answered_from_the_phone() {
    let (scratch, telegram) = linked();
    let mut tty = scratch.sh(COMMIT).options(["--grace", "1s"]).tty();
    tty.wait_for_text("git commit");
    telegram.owner().tap(&telegram.probe(), "Approve");
    assert_eq!(tty.finish(), 0);
    assert_eq!(scratch.commits(), 1);
}
