//! The chat's commands where a slip would cost something: a late message, a stale confirmation, a wrong folder.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, Scratch, Topic};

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
fn only_the_owners_own_fresh_words_are_a_prompt() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let topic = chat.start("probe=no");
    for other in [chat.telegram.stranger(), chat.telegram.anonymous_admin()] {
        other
            .in_topic(topic.thread.unwrap())
            .send("run touch other");
    }
    topic.owner().forwarding().send("run touch forward");
    let late = topic.owner().seconds_ago(3600).send("run touch late");
    topic.after(&late, "1h ago");
    topic.ask("run touch fresh", "exit 0");
    assert!(scratch.exists("fresh"));
    assert_eq!(scratch.received("scripted", "session/prompt").len(), 1);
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
    let probe = main.ask("run touch asked", "Rule:");
    main.after(&main.owner().reply(&probe, "not now"), "exit 126");
    main.ask("recall", "apples");
    assert!(!scratch.exists("asked"));
    assert_eq!(scratch.received("scripted", "session/prompt").len(), 5);
}
