//! Starting a session from the chat: what is checked, what is chosen, and who is obeyed.
//!
//! zapbox keeps to a chat's rate limit, so each test in the `chat` files stays under 15 messages.

use zapbox_test_support::telegram::{ChatKind, OWNER};
use zapbox_test_support::{AGENT, Chat, Scratch, wait_until};

use crate::common::{AWAIT_GO, COMMIT};

/// Options of `/start` for a session that says nothing but its answers.
pub const QUIET: &str = "probe=no verbosity=result";

pub fn live_session(scratch: &Scratch) -> String {
    let sessions = scratch.json(&["sessions"]);
    sessions[0]["id"].as_str().expect("an id").to_owned()
}

/// How many prompts the scripted agent has been given that contain `text`.
pub fn prompts_with(scratch: &Scratch, text: &str) -> usize {
    let prompts = scratch.received(AGENT, "session/prompt").into_iter();
    prompts.filter(|it| it.to_string().contains(text)).count()
}

#[test]
fn a_start_that_is_wrong_says_why_and_makes_nothing() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);

    scratch.write(
        scratch.home().join(".config/zapbox/profiles/absent.toml"),
        "version = 1\nacp = [\"absent-acp\"]\nacp_install = \"get absent-acp\"\n",
    );

    for (command, reply) in [
        ("/start porbe=no", "Did you mean probe?"),
        ("/start probe=maybe", "yes or no"),
        ("/start ap", "the projects are: app"),
        ("/start ..", "not a folder under projects_root"),
        ("/start agent=nobody", AGENT),
        ("/start agent=absent", "get absent-acp"),
        ("/start approve=floor:git-comit", "floor:git-comit"),
        ("/strat", "Did you mean /start?"),
        ("run touch early", "no session here"),
    ] {
        chat.main().ask(command, reply);
    }
    chat.main().ask("/sessions", "No session");
    assert!(chat.telegram.topics().is_empty() && chat.hosts().is_empty());

    assert!(chat.start("app").thread.is_some());
    assert_eq!(chat.telegram.topics().len(), 1);
}

#[test]
fn the_project_is_the_one_named_else_the_default_the_recent_the_only_or_the_first() {
    let scratch = Scratch::new();
    let chat = Chat::configured(&scratch, ChatKind::Private, "probe = \"no\"");
    let main = chat.main();
    main.ask("/start", "projects/app (the only one)");
    scratch.mkdir("../another");
    scratch.mkdir("../zoo");
    // The first session is now the most recent, whatever the alphabet says.
    main.ask("say hello", "hello");
    main.ask("/start", "projects/app (the most recent)");
    main.ask("/project zoo", "projects/zoo");
    main.ask("/model large", "large");
    let greeting = main.ask("/start", "projects/zoo (the default)").text;
    for part in [
        "Agent: scripted",
        "Model: large",
        "Probe: no",
        "Enforced: sandbox",
    ] {
        assert!(greeting.contains(part), "{part} in {greeting}");
    }
    main.ask("edit here.txt zoo\nsettings", "model large");
    main.ask("/start another small", "projects/another\n");
    main.ask("edit here.txt another\nsettings", "model small");
    assert_eq!(scratch.read("../zoo/here.txt"), "zoo\n");
    assert_eq!(scratch.read("../another/here.txt"), "another\n");

    let fresh = Scratch::new();
    fresh.mkdir("../zoo");
    let chat = Chat::new(&fresh, ChatKind::Private);
    let greeting = chat.main().ask("/start", "app (the first alphabetically)");
    assert!(greeting.text.contains("Probe: yes"));
    fresh.configure("");
    chat.main().ask("/start", "zapbox config set projects_root");
}

#[test]
fn each_session_keeps_to_its_topic_and_a_fork_takes_the_history_along() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let first = chat.topic(Some(chat.telegram.owner().open_topic("mine")));
    first.ask(&format!("/start {QUIET} model=large"), "Started");
    assert_eq!(chat.telegram.topics().len(), 1);
    first.ask("remember apple\nrecall", "[apple]");

    first.send("/fork");
    let fork = chat.topic(chat.telegram.wait_for_text("a fork of").thread);
    assert!(fork.thread.is_some() && fork.thread != first.thread);
    fork.ask(
        "remember pear\nrecall\nsettings",
        "[apple, pear]\n\nmodel large",
    );
    first.ask("remember plum\nrecall", "[apple, plum]");
    assert_eq!((first.count("pear"), fork.count("plum")), (0, 0));

    chat.main().ask("say lost", "no session here");
    fork.ask("/stop", "Stopped");
    fork.ask("say lost", "has been stopped");
    wait_until("one host is left", || chat.hosts().len() == 1);
    fork.ask(&format!("/start {QUIET}"), "Started");
    fork.ask("recall", "I recall []");
    assert_eq!(prompts_with(&scratch, "lost"), 0);
}

#[test]
fn a_chat_without_topics_has_a_current_session_and_lists_them_all() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let main = chat.start(&format!("{QUIET} name=one"));
    main.ask("remember apple\nrecall", "[apple]");
    chat.start(&format!("{QUIET} name=two"));
    let answer_of_two = main.ask("remember pear\nrecall", "[pear]");
    main.ask("/switch one", "Switched");
    main.ask("recall", "[apple]");
    main.after(&main.owner().reply(&answer_of_two, "recall"), "[pear]");

    let mut terminal = scratch.sh(&format!("echo ready; {AWAIT_GO}")).spawn();
    terminal.first_line();
    let list = main.ask("/sessions", "in a terminal").text;
    assert!(list.contains("one, ") && list.contains("two, "), "{list}");
    // Where much is not enforced, the list takes more than one message.
    let asked = main.send("/agents");
    for part in ["scripted: ready", "codex: ", "Enforced: "] {
        main.after(&asked, part);
    }
    main.ask("/help", "/fork");
    main.ask("/agent", "is scripted");
}

#[test]
fn a_terminal_session_takes_no_prompt_but_can_be_stopped_from_its_topic() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let session = scratch.sh(&format!("{COMMIT}; {AWAIT_GO}")).spawn();
    let topic = chat.topic(chat.telegram.probe().thread);
    topic.ask("say hello", "runs in a terminal");
    topic.ask("/probe yes", "Probe: yes");
    topic.ask("/stop", "Stopping");
    assert_ne!(session.finish().code, 0);
    assert_eq!((scratch.commits(), prompts_with(&scratch, "")), (0, 0));
}

#[test]
fn only_the_owner_in_the_linked_chat_is_obeyed() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Forum);
    let (telegram, topic) = (&chat.telegram, chat.start(QUIET));
    let thread = topic.thread.expect("a topic");
    let elsewhere = telegram.add_group(ChatKind::Supergroup);
    for person in [
        telegram.stranger().in_topic(thread),
        telegram.anonymous_admin().in_topic(thread),
        topic.owner().forwarding(),
        telegram.owner().in_chat(OWNER),
        telegram.owner().in_chat(elsewhere),
    ] {
        for text in [
            "/start",
            "/sessions",
            "/probe yes",
            "run touch intruder",
            "/stop",
        ] {
            person.send(text);
        }
        person.send_document("a.txt", b"a", "run touch intruder");
    }
    let late = topic.owner().seconds_ago(3600).send("run touch intruder");
    topic.after(&late, "was not run");

    topic.ask("run touch owner", "exit 0");
    assert!(scratch.exists("owner") && !scratch.exists("intruder"));
    assert_eq!(scratch.received(AGENT, "session/prompt").len(), 1);
    assert!(telegram.requests("getFile").is_empty());
    assert_eq!((telegram.topics().len(), telegram.messages().len()), (1, 3));
}
