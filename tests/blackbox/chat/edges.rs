//! The chat's commands where a slip would cost something: a host that fails, a stale confirmation, a wrong folder.

use std::time::{Duration, Instant};

use zapbox_test_support::telegram::{ChatKind, Fault};
use zapbox_test_support::{Chat, Scratch, Signal, Topic, is_alive, send, wait_until};

use crate::chat::telegram::{approve, recorded_probe};
use crate::chat::turns::begin_stuck_turn;
use crate::common::COMMIT;

/// Asks for a preview, and returns the command that confirms it.
fn preview(topic: Topic) -> String {
    let text = topic.ask("/undo", "To confirm").text;
    let mut words = text.split_whitespace();
    words
        .find(|word| word.starts_with("/undo_"))
        .unwrap()
        .to_owned()
}

#[test]
fn an_undo_is_confirmed_once_and_only_for_what_was_previewed() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no verbosity=result");
    topic.ask("/undo", "no turn yet");
    topic.ask("edit first.txt one\nsay finished", "finished");
    topic.ask(
        "run echo $SCRIPTED_API_KEY > second.txt\nsay finished",
        "finished",
    );
    let diff = topic.ask("/diff", "[redacted]").text;
    assert!(
        diff.contains("second.txt") && !diff.contains("first.txt"),
        "{diff}"
    );
    assert_eq!(topic.count(Chat::KEY), 0);

    let overtaken = preview(topic);
    topic.ask("/undo_000000", "not valid");
    topic.ask("edit third.txt three\nsay finished", "finished");
    topic.ask(&overtaken, "changed since");
    assert!(scratch.exists("second.txt") && scratch.exists("third.txt"));

    let fresh = preview(topic);
    topic.ask(&fresh, "Undone");
    assert!(scratch.exists("second.txt") && !scratch.exists("third.txt"));
    topic.ask(&fresh, "not valid");
    topic.ask("/undo", "nothing to undo");
}

#[test]
fn a_serve_that_is_told_to_end_finishes_its_undo_first() {
    let scratch = Scratch::new();
    let mut chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no verbosity=result");
    topic.ask(
        "run seq 2000 | sed s/^/made/ | xargs touch\nsay finished",
        "finished",
    );
    let files = || scratch.project().read_dir().unwrap().count();
    let all = files();

    topic.send(&preview(topic));
    let deadline = Instant::now() + Duration::from_secs(60);
    // No pause, since the undo is soon over.
    while files() == all {
        assert!(Instant::now() < deadline, "the undo does not begin");
    }
    let serve = chat.telegram.serve_pids()[0];
    send(serve, Signal::SIGTERM);
    wait_until("serve has ended", || chat.telegram.serve_pids().is_empty());
    assert_eq!(files(), all - 2000);

    chat.restart_serve();
    chat.telegram.wait_for_text("Undone");
}

#[test]
fn a_host_that_cannot_start_is_reported_once_and_its_prompt_is_not_kept() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let greeting = chat.main().ask("/start probe=no", "Started session").text;
    let id = greeting.split([' ', '.']).nth(2).unwrap();
    // With a folder in its lock's place, a host fails before it can say anything.
    let obstacle = scratch.mkdir(scratch.state().join(format!("spool/{id}.lock")));
    chat.main().ask("run touch early", "could not start");
    std::fs::remove_dir(obstacle).unwrap();
    chat.main().ask("run touch later", "exit 0");
    assert!(scratch.exists("later") && !scratch.exists("early"));
    assert_eq!(chat.main().count("could not start"), 1);
}

#[test]
fn a_serve_that_leaves_when_idle_stays_while_a_conversation_is_open() {
    let scratch = Scratch::new();
    let mut chat = Chat::new(&scratch, ChatKind::Private);
    chat.start("probe=no");
    chat.kill_serve();
    let mut serve = scratch.zapbox(["serve", "--when-needed"]).spawn();
    serve.wait_for_text("serving @");
    // Longer than it would stay with nothing to do.
    std::thread::sleep(std::time::Duration::from_secs(5));
    chat.main().ask("say awake", "awake");
    chat.main().ask("/stop", "Stopped");
    wait_until("serve has left", || !serve.is_running());
}

#[test]
fn a_project_is_a_folder_below_the_root_in_any_case() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let root = scratch.home().join("projects");
    scratch.mkdir(root.join("MyRepo"));
    scratch.symlink(scratch.outside(), root.join("door"));
    let outside = scratch.outside().display().to_string();
    for name in ["door", "..", ".", "MyRepo/../..", "~", &outside] {
        chat.main().ask(
            &format!("/start {name}"),
            "not a folder under projects_root",
        );
    }
    chat.main().ask("/sessions", "No session");
    chat.main().ask("/start myrepo", "projects/MyRepo");
    chat.main().ask("/project", "MyRepo (the most recent)");
}

#[test]
fn without_topics_a_reply_reaches_its_session_and_a_reply_to_a_probe_reaches_none() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let main = chat.start("name=first");
    let answer = main.ask("remember apples\nsay noted", "noted");
    chat.start("name=second");
    main.ask("recall", "I recall []");
    main.after(&main.owner().reply(&answer, "recall"), "apples");

    main.ask("/switch First", "Switched");
    main.ask("run touch asked", "Rule:");
    let probe = recorded_probe(&chat.telegram);
    // It starts with a slash, and is no command.
    let reason = "/etc/motd says not now";
    main.after(&main.owner().reply(&probe, reason), "exit 126");
    main.ask("recall", "apples");
    assert!(!scratch.exists("asked"));
    assert_eq!(scratch.received("scripted", "session/prompt").len(), 5);
}

#[test]
fn a_cancel_or_a_stop_overtakes_a_download_and_the_prompts_behind_it() {
    for (halt, kind) in [("/cancel", ChatKind::Private), ("/stop", ChatKind::Forum)] {
        let scratch = Scratch::new();
        let chat = Chat::new(&scratch, kind);
        let topic = chat.start("probe=no");
        let (shell, _) = begin_stuck_turn(&scratch, topic);
        chat.telegram.keep_failing("getFile", Fault::Hang);
        topic
            .owner()
            .send_document("a.txt", b"a", "run touch early");
        chat.telegram.wait_for_requests("getFile", 1);
        topic.send("run touch early too");
        topic.ask(halt, "before it ran: \"run touch early too");
        wait_until("the command has ended", || !is_alive(shell));
        assert_eq!(topic.count("before it ran"), 2);

        chat.telegram.heal();
        let topic = chat.start("probe=no");
        let control = topic
            .owner()
            .send_document("a.txt", b"a", "run touch later");
        topic.after(&control, "exit 0");
        assert!(scratch.exists("later") && !scratch.exists("early"));
    }
}

#[test]
fn a_reply_that_belongs_to_no_session_outlives_serve() {
    let scratch = Scratch::new();
    let mut chat = Chat::new(&scratch, ChatKind::Private);
    let before = chat.telegram.requests("sendMessage").len();
    chat.telegram.keep_failing("sendMessage", Fault::BadGateway);
    let sent = chat.main().send("run touch lost");
    chat.telegram.wait_for_requests("sendMessage", before + 1);
    chat.kill_serve();
    chat.telegram.heal();
    chat.restart_serve();
    chat.main().after(&sent, "nothing was run");
    chat.main().ask("/sessions", "No session is running");
    assert_eq!(chat.main().count("nothing was run"), 1);
}

#[test]
fn probe_and_stop_reach_the_terminal_session_of_their_topic_and_no_other() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let mut other = scratch.sh("echo ready; exec sleep 600").spawn();
    other.first_line();
    let script = format!("{COMMIT}; while touch beat; do sleep 0.05; done");
    let mut session = scratch.sh(&script).spawn();
    let topic = chat.topic(approve(&chat.telegram).thread);
    let postures = || {
        let sessions = scratch.json(&["sessions"]);
        Vec::from_iter(sessions.iter().map(|it| it["probe"].clone()))
    };
    topic.ask("/probe", "Probe: no");

    topic.ask("/probe yes", "Probe: yes");
    assert_eq!(postures(), ["no", "yes"]);
    assert_eq!(session.probe().rule, "posture:probe");
    let asked = chat.telegram.probe();
    assert_eq!(asked.thread, topic.thread);
    std::fs::remove_file(scratch.path("beat")).ok();

    topic.ask("/probe no", "Probe: no");
    assert_eq!(postures(), ["no", "no"]);
    wait_until("the script goes on unasked", || scratch.exists("beat"));

    topic.ask("/stop", "Stopping");
    session.finish().exits(143);
    assert!(other.is_running() && postures().len() == 1);
    topic.ask("/stop", "no session here");
}
