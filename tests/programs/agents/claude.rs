//! What only Claude Code has: its settings, its time-out and its dialogs.

use serde_json::json;
use zapbox_test_support::Answer;

use super::model::{FINISHED, PROMPT, Step, shell};
use super::rig::{Agent, Rig};
use super::scenarios::COMMIT;

#[test]
fn the_users_own_settings_merge() {
    let rig = Rig::new(Agent::Claude);
    let sandbox = json!({"enabled": true, "failIfUnavailable": true});
    let saved =
        json!({"sandbox": sandbox, "permissions": {"ask": ["Bash(touch asked)"]}}).to_string();
    let saved_in = rig
        .scratch
        .write(rig.scratch.home().join(".claude/settings.json"), &saved);
    let given = json!({"sandbox": sandbox, "env": {"NOTE": "it's $kept"}, "permissions": {"deny": ["Edit(/denied)"]}});
    let file = rig
        .scratch
        .write("my (own) [conf]/settings.json", given.to_string());
    let denied = file.with_file_name("denied");
    let steps = [
        shell("echo \"$NOTE\""),
        shell("touch asked"),
        Step::Write(denied.clone(), "x"),
        shell("touch allowed"),
    ];

    rig.headless(&steps)
        .arg("--settings")
        .arg(file)
        .run()
        .succeeds();

    rig.model.was_told(0, "it's $kept");
    assert!(!rig.scratch.exists("asked") && !denied.exists());
    assert!(rig.scratch.exists("allowed"));
    assert_eq!(rig.scratch.read(saved_in), saved);
}

#[test]
fn plan_mode_still_changes_nothing() {
    let rig = Rig::new(Agent::Claude);
    let session = rig.headless(&[Step::Write(rig.scratch.path("early"), "x")]);
    // Otherwise it asks the model to judge each action.
    let flags = [
        "--permission-mode=plan",
        r#"--settings={"useAutoModeDuringPlan":false}"#,
    ];
    session.args(flags).run().succeeds();
    rig.model.was_told(0, "plan mode");
    assert!(!rig.scratch.exists("early"));
}

#[test]
fn the_bypass_mode_lifts_no_probe_and_is_open_to_root() {
    let rig = Rig::new(Agent::Claude);
    let session = rig
        .headless(&[shell(COMMIT)])
        .arg("--dangerously-skip-permissions");
    session
        .clone()
        .answering(Answer::Deny)
        .succeeds()
        .asks(&["floor:git-commit"]);
    assert_eq!(rig.scratch.commits(), 0);

    let rig = Rig::new(Agent::Claude);
    let session = rig
        .headless(&[shell("echo uid $(id -u)")])
        .arg("--dangerously-skip-permissions");
    // In a session root has no capabilities, so it needs a home of its own.
    rig.scratch
        .bare(["chown", "-R", "0:0"])
        .arg(rig.scratch.root())
        .keep_user()
        .run()
        .succeeds();
    session.keep_user().run().succeeds();
    rig.model.was_told(0, "uid 0");
}

#[test]
fn waiting_for_the_owner_does_not_use_up_a_commands_time() {
    let rig = Rig::new(Agent::Claude);
    let session = rig
        .headless(&[shell(format!("sleep 2; {COMMIT}"))])
        .env("BASH_DEFAULT_TIMEOUT_MS", "500");
    // Without this, a command that runs out of time goes on in the background.
    session
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:git-commit"]);
    assert_eq!(rig.scratch.commits(), 1);
}

#[test]
fn background_sessions_are_refused() {
    let rig = Rig::new(Agent::Claude);
    rig.session()
        .args(["--bg", PROMPT])
        .run()
        .exits(125)
        .says("run claude without `--bg`");
    // zapbox takes this for a prompt, and Claude Code for the agent view.
    rig.trust_project();
    let mut view = rig
        .session()
        .args(["--verbose", "agents"])
        .tty_sized(24, 200);
    view.wait_for_text("CLAUDE_CODE_DISABLE_AGENT_VIEW");
    assert_ne!(view.finish(), 0);
    rig.session().args(["mcp", "list"]).run().succeeds();
}

#[test]
fn the_tui_adds_no_dialog_and_no_question_of_its_own() {
    let rig = Rig::new(Agent::Claude);
    let steps = [
        Step::Write(rig.scratch.path("drafts/one.txt"), "text"),
        shell("cd drafts && for f in $(ls); do cat \"$f\" > \"$f.bak\"; done; cd .. && git status"),
        shell("cd drafts; rm -rf *"),
    ];
    let mut tty = rig.interactive(&steps).tty_sized(40, 120);
    rig.answer_at(&mut tty, "floor:rm-rf", Answer::Approve);
    tty.wait_for_text(FINISHED);
    assert!(!rig.scratch.exists("drafts/one.txt"));
    assert!(
        !rig.scratch
            .exists(rig.scratch.home().join(".claude/settings.json"))
    );
}

/// Landlock's rule is on the old file, so the new one cannot be written in this session.
#[test]
fn it_goes_on_when_a_claude_outside_replaces_its_state_file() {
    let rig = Rig::new(Agent::Claude);
    let steps = [
        shell("touch started; until [ -e replaced ]; do sleep 0.1; done; sleep 2"),
        shell("touch after"),
    ];
    let mut tty = rig.interactive(&steps).tty();
    tty.wait_for("the first step", |_| {
        rig.scratch.exists("started").then_some(())
    });
    let state = rig.scratch.home().join(".claude.json");
    let saved = rig.scratch.read(&state);
    let draft = rig.scratch.write(state.with_extension("new"), &saved);
    std::fs::rename(draft, &state).unwrap();
    rig.scratch.write("replaced", "");

    tty.wait_for_text(FINISHED);
    assert!(rig.scratch.exists("after"));
    assert!(rig.scratch.read(&state).contains("hasTrustDialogAccepted"));
}
