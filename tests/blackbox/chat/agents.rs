//! What a chat session needs of an agent, and what one with no hook is asked.

use std::fs;

use zapbox_test_support::telegram::ChatKind;
use zapbox_test_support::{Chat, PATH, Scratch};

#[test]
fn each_missing_piece_is_named_with_the_command_that_fixes_it() {
    let scratch = Scratch::new();
    let own = scratch.mkdir(scratch.home().join("bin"));
    let path = ("PATH", format!("{}:{PATH}", own.display()));
    let chat = Chat::with_variables(&scratch, ChatKind::Private, "", vec![path]);
    chat.telegram.lift_rate_limits();
    for (remedy, made) in [
        ("npm install -g @openai/codex", "bin/codex"),
        (
            "npm install -g @agentclientprotocol/codex-acp",
            "bin/codex-acp",
        ),
        ("codex login", ".codex/auth.json"),
    ] {
        chat.main().ask("/start agent=codex", remedy);
        scratch.script(scratch.home().join(made), "#!/bin/sh\n");
    }
    chat.start("agent=codex");
}

#[test]
fn posture_yes_asks_about_no_start_up_and_once_about_a_requested_line() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    chat.telegram.lift_rate_limits();
    let launcher = scratch.outside().join("launcher");
    scratch.script(&launcher, "#!/bin/sh\ntouch started\nexec \"$@\"\n");
    let file = scratch.home().join(".config/zapbox/profiles/scripted.toml");
    let profile = fs::read_to_string(&file).expect("read the profile");
    scratch.write(
        &file,
        profile.replace("acp = [", &format!("acp = [{launcher:?}, ")),
    );
    let topic = chat.start("probe=yes");
    topic.ask("ask ls\nrun ls\nsay listed", "listed");
    assert!(scratch.exists("started"));

    // One approval covers the whole line, but not a second run of it.
    let line = "touch one && echo x >> count";
    let sent = topic.send(&format!("ask {line}\nrun {line}\nsay finished"));
    for (shown, label) in [(line, "Approve"), ("touch one", "Deny")] {
        let probe = chat.telegram.probe();
        assert!(probe.text.contains(shown), "{}", probe.text);
        topic.owner().tap(&probe, label);
        chat.telegram.settled(&probe);
    }
    topic.after(&sent, "finished");
    assert_eq!(scratch.read("count"), "x\n");
}
