//! A conversation outlives its processes, and no prompt is run twice or dropped in silence.

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{AGENT, Chat, Scratch, Signal, is_alive, send, wait_until};

use crate::chat::start::{QUIET, live_session, prompts_with};
use crate::chat::turns::begin_stuck_turn;
use crate::common::COMMIT;

#[test]
fn history_model_and_mode_outlive_the_agent_the_reaper_and_a_reboot() {
    for flags in [&[][..], &["--load-only"]] {
        let scratch = Scratch::new();
        let mut chat = Chat::new(&scratch, ChatKind::Private);
        scratch.scripted_agent(AGENT, flags);
        let resumes = |chat: &Chat| {
            wait_until("the session rests", || chat.hosts().is_empty());
            let answer = chat.main().ask("recall\nsettings", "I recall");
            assert_eq!(answer.text, "I recall [apple]\n\nmodel large, mode careful");
        };
        let topic = chat.start(&format!("{QUIET} model=large"));
        topic.ask("remember apple\nmode careful\nsay bye\nquit", "bye");
        resumes(&chat);

        chat.main().ask("/idle", "24 h");
        chat.kill_serve();
        send(chat.hosts()[0], Signal::SIGTERM);
        chat.restart_serve();
        resumes(&chat);

        chat.main().ask("/idle 1s", "1s");
        resumes(&chat);
        assert_eq!(scratch.received(AGENT, "session/new").len(), 1);
    }
}

#[test]
fn a_turn_goes_on_while_serve_is_dead_and_what_was_sent_meanwhile_runs_once() {
    let scratch = Scratch::new();
    let mut chat = Chat::new(&scratch, ChatKind::Private);
    let sent = chat
        .start(QUIET)
        .send(&format!("await go\nrun touch asks; {COMMIT}"));
    wait_until("the turn runs", || prompts_with(&scratch, "asks") == 1);
    let hosts = chat.hosts();
    chat.kill_serve();
    scratch.write("go", "");
    wait_until("the turn asks", || scratch.probes().len() == 1);
    chat.main().send("remember meanwhile");
    chat.restart_serve();
    let probe = chat.main().probe_after(&sent);
    chat.main().owner().tap(&probe, "Approve");
    chat.main().after(&probe, "exit 0");
    assert_eq!((scratch.commits(), chat.hosts()), (1, hosts));

    // Each kill falls somewhere else on the way from the chat to the agent.
    for n in 0..4 {
        chat.main().send(&format!("remember {n}"));
        std::thread::sleep(std::time::Duration::from_millis(3 * n));
        chat.restart_serve();
    }
    chat.main().ask("recall", "[meanwhile, 0, 1, 2, 3]");
}

#[test]
fn a_killed_host_denies_what_waits_says_so_and_repeats_nothing() {
    for is_power_cut in [false, true] {
        let scratch = Scratch::new();
        let mut chat = Chat::new(&scratch, ChatKind::Private);
        chat.start(QUIET).ask("remember apple\nsay noted", "noted");
        let (shell, probe) = begin_stuck_turn(&scratch, chat.main());
        let queued = chat.main().ask("recall", "Queued");
        if is_power_cut {
            chat.kill_serve();
        }
        chat.kill_hosts();
        wait_until("the command has ended", || !is_alive(shell));
        if is_power_cut {
            chat.restart_serve();
        }

        assert!(!chat.main().after(&queued, "crashed").silent);
        chat.main().after(&queued, "[apple]");
        chat.telegram.settled(&probe);
        assert!(scratch.probes().is_empty());
        assert_eq!((scratch.commits(), prompts_with(&scratch, COMMIT)), (0, 1));
    }
}

#[test]
fn an_agent_that_crashes_is_reported_and_a_stop_on_the_machine_is_final() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start(QUIET);
    let script = format!("remember apple\nrun ({COMMIT} &) > /dev/null 2>&1\nawait go\ncrash");
    let probe = topic.probe_after(&topic.send(&script));
    scratch.write("go", "");
    let failure = topic.after(&probe, "status 3");
    assert!(!failure.silent && failure.text.contains("the scripted agent crashes"));
    chat.telegram.settled(&probe);
    topic.ask("recall", "[apple]");
    assert_eq!((scratch.commits(), prompts_with(&scratch, "crash")), (0, 1));

    scratch
        .zapbox(["stop"])
        .arg(live_session(&scratch))
        .run()
        .succeeds();
    topic.after(&failure, "stopped on the machine");
    topic.ask("recall", "has been stopped");
}

#[test]
fn a_missing_login_model_or_program_is_answered_once_with_its_remedy() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    scratch.scripted_agent(AGENT, &["--logged-out"]);
    let topic = chat.start(QUIET);
    let failure = topic.ask("say early", "scripted login");
    assert!(failure.text.contains("not run") && !failure.silent);
    scratch.scripted_agent(AGENT, &[]);
    topic.ask("say welcome", "welcome");

    chat.start(&format!("{QUIET} model=huge"));
    topic.ask("say early", "small, large");
    assert_eq!(scratch.received(AGENT, "initialize").len(), 3);
    chat.start(QUIET);
    std::fs::remove_file(scratch.root().join("bin/scripted-agent")).expect("remove the agent");
    topic.ask("say early", "scripted-agent");
    assert_eq!(prompts_with(&scratch, "early"), 0);
}

#[test]
fn an_idle_host_stays_until_its_state_folder_is_gone() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    chat.start(QUIET).ask("run echo $PPID > pid", "exit 0");
    let agent = scratch.read("pid").trim().parse().expect("a pid");
    let host = chat.hosts()[0];
    // Longer than it waits before it looks.
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(is_alive(host) && is_alive(agent));

    std::fs::rename(scratch.state(), scratch.outside().join("state")).unwrap();
    wait_until("both have ended", || !is_alive(host) && !is_alive(agent));
}
