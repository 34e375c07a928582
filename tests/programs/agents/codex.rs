//! What only Codex has: its flags, its hooks, its daemon and its TUI.

use zapbox_test_support::{Answer, Tty};

use super::model::{FINISHED, PROMPT, shell};
use super::rig::{Agent, Rig};
use super::scenarios::COMMIT;

const DELETE: &str = "rm -rf drafts";

#[test]
fn the_users_own_flags_merge() {
    let rig = Rig::new(Agent::Codex);
    rig.configure_codex(
        "sandbox_mode = 'workspace-write'\napproval_policy = 'never'\nfeatures.hooks = false",
    );
    let note = r#"shell_environment_policy.set.NOTE="it's $kept""#;
    for args in [
        &[
            "-s",
            "workspace-write",
            "-a",
            "never",
            "--no-daemon",
            "-c",
            note,
            "exec",
            "--",
            PROMPT,
        ][..],
        &[
            "exec",
            "--dangerously-bypass-approvals-and-sandbox",
            "--config",
            note,
            PROMPT,
        ],
        &[
            "-c",
            "model_reasoning_effort=low",
            "exec",
            "resume",
            "--last",
            "-c",
            note,
            PROMPT,
        ],
    ] {
        rig.scratch.write("drafts/one.txt", "text");
        rig.model.will(&[shell(DELETE), shell("echo \"$NOTE\"")]);
        rig.session()
            .args(args)
            .answering(Answer::Approve)
            .succeeds()
            .asks(&["floor:rm-rf"]);
        assert!(!rig.scratch.exists("drafts"), "{args:?}");
        rig.model.was_told(1, "it's $kept");
    }
}

#[test]
fn the_users_own_hook_runs_beside_zapboxs() {
    let rig = Rig::new(Agent::Codex);
    rig.scratch.write("drafts/one.txt", "text");
    let hook = "hooks.PermissionRequest=[{hooks=[{type='command',command='touch hooked'}]}]";
    let session =
        rig.headless(&[shell(DELETE)])
            .args(["-c", hook, "--dangerously-bypass-hook-trust"]);
    session
        .answering(Answer::Approve)
        .succeeds()
        .asks(&["floor:rm-rf"]);
    assert!(rig.scratch.exists("hooked"));
    assert!(!rig.scratch.exists("drafts"));
}

#[test]
fn the_users_own_prompt_rules_still_hold() {
    let rig = Rig::new(Agent::Codex);
    let rule = r#"prefix_rule(pattern=["touch", "asked"], decision="prompt")"#;
    rig.scratch
        .write(rig.scratch.home().join(".codex/rules/own.rules"), rule);
    rig.headless(&[shell("touch asked"), shell("touch allowed")])
        .run()
        .succeeds();
    assert!(!rig.scratch.exists("asked"));
    assert!(rig.scratch.exists("allowed"));
}

#[test]
fn housekeeping_subcommands_work() {
    let rig = Rig::new(Agent::Codex);
    rig.session()
        .args(["login", "--with-api-key"])
        .stdin("dummy")
        .run()
        .succeeds();
    rig.bare().args(["login", "status"]).run().succeeds();
    rig.session()
        .args(["mcp", "list", "--json"])
        .run()
        .succeeds()
        .prints("[]\n");
}

#[test]
fn probes_are_answered_from_the_keyboard_over_the_tui() {
    let rig = Rig::new(Agent::Codex);
    rig.scratch.write("drafts/one.txt", "text");
    let mut tty = rig
        .interactive(&[shell(COMMIT), shell(COMMIT), shell(DELETE)])
        .tty_sized(40, 120);

    rig.answer_at(&mut tty, "floor:git-commit", Answer::Deny);
    rig.answer_at(&mut tty, "floor:git-commit", Answer::Approve);
    rig.answer_at(&mut tty, "floor:rm-rf", Answer::Approve);
    quit_when_finished(tty);

    rig.model.was_told(0, "refused (floor:git-commit)");
    assert_eq!(rig.scratch.commits(), 1);
    assert!(!rig.scratch.exists("drafts"));
}

#[test]
fn a_daemon_outside_the_session_is_not_used() {
    let rig = Rig::new(Agent::Codex);
    let scratch = &rig.scratch;
    rig.trust_project();
    rig.model.will(&[]);
    let mut daemon = rig
        .bare()
        .args(["app-server", "--listen", "unix://"])
        .env("RUN_BY", "daemon")
        .spawn();
    let socket = scratch
        .home()
        .join(".codex/app-server-control/app-server-control.sock");
    daemon.wait_for("its socket", |_| socket.exists().then_some(()));
    let steps = [shell("echo \"run by the $RUN_BY\"")];

    quit_when_finished(
        rig.interactive(&steps)
            .env("RUN_BY", "session")
            .tty_sized(40, 120),
    );
    rig.model.was_told(0, "run by the session");

    // Without zapbox, the TUI does hand its commands to that daemon.
    rig.model.will(&steps);
    let unconfined = rig
        .bare()
        .args(["-s", "danger-full-access", PROMPT])
        .env("RUN_BY", "session");
    quit_when_finished(unconfined.tty_sized(40, 120));
    rig.model.was_told(0, "run by the daemon");
}

fn quit_when_finished(mut tty: Tty) {
    tty.wait_for_text(FINISHED);
    tty.send("/quit");
    tty.wait_for_text("› /quit");
    // Codex takes an Enter that closely follows other keys for part of a paste.
    tty.wait_for_text("exit Codex");
    tty.send("\r");
    assert_eq!(tty.finish(), 0);
}
