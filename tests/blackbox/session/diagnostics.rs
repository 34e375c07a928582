//! What a session keeps in `sessions/ID/`, and `ZAPBOX_LOG`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Chat, Scratch};

use crate::common::COMMIT;

/// Runs a command and has a commit refused. Returns the session's folder.
fn run(scratch: &Scratch, level: &str) -> PathBuf {
    let session = scratch.sh(&format!("printf $ZAPBOX_SESSION; touch routine; {COMMIT}"));
    let session = session.env("ZAPBOX_LOG", level).env("COLOUR", "mauve");
    let outcome = session.options(["--env", "COLOUR"]).run();
    outcome.exits(126).never_says("\"event\"");
    scratch.state().join("sessions").join(&outcome.stdout)
}

#[test]
fn a_session_keeps_its_launch_and_its_log_for_the_owner_alone() {
    let scratch = Scratch::new();
    let folder = run(&scratch, "");
    let text = scratch.read(folder.join("launch.json"));
    let launch: Value = serde_json::from_str(&text).unwrap();
    assert!(launch["argv"]["text"].as_str().unwrap().contains(COMMIT));
    let lists = |key, item| launch["profile"][key].as_array().unwrap().contains(&item);
    assert!(lists("write", json!(scratch.project())));
    assert!(lists("variables", json!("COLOUR")) && !text.contains("mauve"));
    for (name, mode) in [("", 0o700), ("launch.json", 0o600), ("gate.log", 0o600)] {
        let permissions = folder.join(name).metadata().unwrap().permissions();
        assert_eq!(permissions.mode() & 0o777, mode, "{name}");
    }
}

#[test]
fn the_level_decides_what_the_gates_log_holds() {
    let scratch = Scratch::new();
    for (level, has_routine) in [("", false), (" Debug ", true)] {
        let log = scratch.read(run(&scratch, level).join("gate.log"));
        assert!(log.contains("nobody could answer"), "{log}");
        assert_eq!(log.contains("touch routine"), has_routine, "{log}");
    }
    assert!(!run(&scratch, "off").join("gate.log").exists());
}

#[test]
fn a_bad_level_is_explained_before_anything_runs() {
    let scratch = Scratch::new();
    for command in [scratch.sh("touch ran"), scratch.zapbox(["serve"])] {
        let outcome = command.env("ZAPBOX_LOG", "loud").run();
        outcome.fails().says("ZAPBOX_LOG is \"loud\"").says("debug");
    }
    assert!(!scratch.exists("ran"));
}

#[test]
fn serve_traces_to_its_standard_error_without_the_token() {
    let scratch = Scratch::new();
    let bot = Telegram::linked(&scratch, ChatKind::Private);
    let mut serve = scratch.zapbox(["serve"]).env("ZAPBOX_LOG", "trace").spawn();
    serve.wait_for_text("DEBUG calling getUpdates");
    assert!(!serve.stderr().contains(&bot.secret()));
}

#[test]
fn what_a_chat_agent_said_is_kept_scrubbed() {
    let scratch = Scratch::new();
    let chat = Chat::new(&scratch, ChatKind::Private);
    let topic = chat.start("probe=no");
    topic.ask("frame password=hunter2pass was wrong\nsay done", "done");
    let id = scratch.json(&["sessions"])[0]["id"].clone();
    let folder = scratch.state().join("sessions").join(id.as_str().unwrap());
    let log = scratch.read(folder.join("frames.log"));
    assert!(log.contains("was wrong") && !log.contains("hunter2pass"));
    assert!(folder.join("launch.json").exists());
}

#[test]
fn diagnostics_go_with_the_journal() {
    let scratch = Scratch::new();
    let old = run(&scratch, "");
    assert!(run(&scratch, "").exists() && old.exists());
    scratch.configure("[undo]\nkeep = '1s'");
    scratch.session(["sleep", "1.2"]).run().succeeds();
    assert!(!old.exists());
}
