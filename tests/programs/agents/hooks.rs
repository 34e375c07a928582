//! The hook in the real agents: injected by `zapbox run`, or installed and used without it.

use std::fs;

use serde_json::json;
use zapbox_test_support::{Answer, FAKE_KEY};

use super::mcp;
use super::model::{Step, shell};
use super::rig::{Agent, Rig};
use super::scenarios::{COMMIT, for_each_agent};

for_each_agent! {
    each_action_is_one_question_even_beside_an_installed_hook,
    probe_yes_asks_once_for_each_call_that_does_more_than_read,
    a_remote_tool_waits_for_the_owner,
    a_dead_gate_refuses_every_tool,
    the_users_own_ask_rules_become_probes,
    the_installed_hook_guards_without_a_sandbox,
}

fn each_action_is_one_question_even_beside_an_installed_hook(rig: &Rig) {
    let scratch = &rig.scratch;
    rig.hook("install");
    scratch.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    scratch.write("drafts/one.txt", "text");
    scratch.write("which", "drafts");
    scratch.mkdir("published");
    let steps = [
        shell(COMMIT),
        shell(r#"X=$(cat which); rm -rf "$X""#),
        shell("echo one > published/by-shell"),
        Step::Write(scratch.path("published/by-edit"), "two\n"),
        shell(format!("echo three > published/both && {COMMIT}")),
        shell("touch started; cat ~/.ssh/id_ed25519"),
    ];
    let rules = [
        "floor:git-commit",
        "floor:rm-rf",
        "floor:published",
        "floor:published",
        "floor:git-commit",
    ];

    for (answer, commits) in [(Answer::Deny, 0), (Answer::Approve, 2)] {
        let outcome = rig.headless(&steps).answering(answer);
        outcome.succeeds().asks(&rules);
        assert!(
            outcome.probes()[1].action.ends_with("rm -rf drafts"),
            "{outcome}"
        );
        assert_eq!(scratch.commits(), commits);
        let approved = answer == Answer::Approve;
        assert_eq!(scratch.exists("drafts"), !approved);
        for name in ["by-shell", "by-edit", "both"] {
            assert_eq!(
                scratch.exists(format!("published/{name}")),
                approved,
                "{name}"
            );
        }
        if !approved {
            rig.model.was_told(3, "refused (floor:published)");
        }
        // Only the hook can stop a line before any of it has run.
        rig.model.was_told(5, "refused (never:");
        assert!(!scratch.exists("started"));
    }
}

fn probe_yes_asks_once_for_each_call_that_does_more_than_read(rig: &Rig) {
    rig.scratch
        .write("Makefile", "all:\n\ttouch one\n\ttouch two\n");
    let steps = [
        shell("ls && git status"),
        shell("make"),
        Step::Write(rig.scratch.path("three"), "x\n"),
        shell(COMMIT),
    ];
    let session = rig.headless(&steps).options(["--probe", "yes"]);
    let outcome = session.answering(Answer::Approve);
    let actions: Vec<_> = outcome.probes().iter().map(|probe| &probe.action).collect();
    assert!(
        matches!(actions[..], [make, edit, commit] if make == "make" && edit.contains("three") && commit.ends_with(COMMIT)),
        "{outcome}"
    );
    assert!(rig.scratch.exists("two") && rig.scratch.exists("three"));
    assert_eq!(rig.scratch.commits(), 1);
}

fn a_remote_tool_waits_for_the_owner(rig: &Rig) {
    let url = rig.model.url() + "/mcp";
    let flag = match rig.agent {
        Agent::Codex => format!("--config=mcp_servers.db={{url='{url}',required=true}}"),
        _ => format!(
            "--mcp-config={}",
            json!({"mcpServers": {"db": {"type": "http", "url": url}}})
        ),
    };
    let mut answers = [Answer::Deny, Answer::Approve].into_iter();
    let session = rig.headless(&[Step::Mcp, Step::Mcp]).arg(flag).patient();
    let outcome = session
        .spawn()
        .finish_answering(|_| answers.next().unwrap_or(Answer::Deny));

    let rule = format!("agent:permission:{}", mcp::TOOL);
    outcome.succeeds().asks(&[&rule, &rule]);
    assert!(outcome.probes()[0].action.contains("users"), "{outcome}");
    rig.model.was_told(0, "refused (agent:permission");
    rig.model.was_told(1, "dropped");
    assert_eq!(rig.model.mcp_calls(), 1);
}

fn a_dead_gate_refuses_every_tool(rig: &Rig) {
    let scratch = &rig.scratch;
    let steps = [
        shell(
            "echo $ZAPBOX_GATE > new; mv new gate; while [ -e $ZAPBOX_GATE ]; do sleep 0.05; done",
        ),
        shell("echo > by-shell"),
        Step::Write(scratch.path("by-edit"), "x\n"),
    ];
    let mut session = rig.headless(&steps).spawn();
    session.wait_for("the gate's path", |_| scratch.exists("gate").then_some(()));
    fs::remove_file(scratch.read("gate").trim_end()).expect("remove the gate's socket");
    session.finish().succeeds();
    for (step, file) in [(1, "by-shell"), (2, "by-edit")] {
        rig.model.was_told(step, "cannot reach the gate");
        assert!(!scratch.exists(file));
    }
}

fn the_users_own_ask_rules_become_probes(rig: &Rig) {
    let (file, rules) = match rig.agent {
        Agent::Codex => (
            ".codex/rules/own.rules",
            r#"prefix_rule(pattern=[["mkdir", "git"]], decision="prompt")"#,
        ),
        _ => (
            ".claude/settings.json",
            r#"{"permissions": {"ask": ["Bash(mkdir:*)", "Bash(git:*)"]}}"#,
        ),
    };
    rig.scratch.write(rig.scratch.home().join(file), rules);
    rig.scratch.mkdir("published");
    let steps = [
        shell("mkdir asked"),
        shell("touch unasked"),
        shell(COMMIT),
        shell("mkdir a; echo > published/a"),
    ];
    let outcome = rig.headless(&steps).answering(Answer::Approve);
    outcome.succeeds().asks(&[
        "agent:permission:Bash",
        "floor:git-commit",
        "floor:published",
    ]);
    assert!(
        ["asked", "unasked", "published/a"]
            .iter()
            .all(|path| rig.scratch.exists(path))
    );
    assert_eq!(rig.scratch.commits(), 1);
}

fn the_installed_hook_guards_without_a_sandbox(rig: &Rig) {
    let scratch = &rig.scratch;
    let steps = [
        shell("touch allowed"),
        shell(COMMIT),
        Step::Write(scratch.path("published/note"), "x\n"),
        shell("cat ~/.ssh/id_ed25519"),
    ];
    rig.hook("install");
    rig.unguarded(&steps).run().succeeds();
    assert!(scratch.exists("allowed") && !scratch.exists("published/note"));
    assert_eq!(scratch.commits(), 0);
    for (step, rule) in [
        (1, "floor:git-commit"),
        (2, "floor:published"),
        (3, "never:"),
    ] {
        rig.model.was_told(step, rule);
    }
    assert!(!rig.model.request().to_string().contains(FAKE_KEY.trim()));

    fs::rename(scratch.binary(), scratch.outside().join("moved")).expect("move zapbox");
    rig.unguarded(&[shell("touch unjudged")]).run().succeeds();
    rig.model.was_told(0, "its hook failed");
    assert!(!scratch.exists("unjudged"));
    fs::rename(scratch.outside().join("moved"), scratch.binary()).expect("move zapbox back");

    rig.hook("uninstall");
    rig.unguarded(&steps[1..3]).run().succeeds();
    assert!(scratch.exists("published/note"));
    assert_eq!(scratch.commits(), 1);
}

/// For the agents that take no hook for one run.
fn the_installed_hook_asks_the_sessions_gate(rig: &Rig) {
    rig.hook("install");
    let steps = [
        Step::Write(rig.scratch.path("plain"), "x\n"),
        shell(COMMIT),
        Step::Write(rig.scratch.path("published/note"), "x\n"),
    ];
    let session = rig.headless(&steps).args(rig.agent.unguarded());
    let outcome = session.answering(Answer::Approve);
    outcome
        .succeeds()
        .asks(&["floor:git-commit", "floor:published"]);
    assert!(rig.scratch.exists("plain") && rig.scratch.exists("published/note"));
    assert_eq!(rig.scratch.commits(), 1);
}

#[test]
fn gemini_without_a_sandbox() {
    the_installed_hook_guards_without_a_sandbox(&Rig::new(Agent::Gemini));
}

#[test]
fn gemini_in_a_session() {
    the_installed_hook_asks_the_sessions_gate(&Rig::new(Agent::Gemini));
}

#[test]
fn opencode_without_a_sandbox() {
    the_installed_hook_guards_without_a_sandbox(&Rig::new(Agent::Opencode));
}

#[test]
fn opencode_in_a_session() {
    the_installed_hook_asks_the_sessions_gate(&Rig::new(Agent::Opencode));
}
