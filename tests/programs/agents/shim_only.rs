//! Codex and Claude Code with no seccomp listener, as on macOS.

use zapbox_test_support::{Answer, Scratch};

use super::acp;
use super::model::{FINISHED, PROMPT, shell};
use super::network::{
    a_telemetry_host_asks_when_a_command_dials_it, the_tui_starts_and_works_with_no_question,
};
use super::rig::{Agent, Rig};
use super::scenarios::{
    COMMIT, editing_and_building_asks_nothing, the_shim_survives_a_login_shell,
};

fn works_with_no_listener(agent: Agent) {
    for scenario in [
        editing_and_building_asks_nothing,
        the_shim_survives_a_login_shell,
        each_action_is_one_question,
        a_telemetry_host_asks_when_a_command_dials_it,
        the_tui_starts_and_works_with_no_question,
        a_commit_from_the_chat_waits_for_a_tap,
    ] {
        scenario(&Rig::within(Scratch::shim_only(), agent));
    }
}

#[test]
fn codex() {
    works_with_no_listener(Agent::Codex);
}

#[test]
fn claude() {
    works_with_no_listener(Agent::Claude);
}

fn each_action_is_one_question(rig: &Rig) {
    let scratch = &rig.scratch;
    scratch.write("drafts/one.txt", "text");
    scratch.write("which", "drafts");
    scratch.script("release.sh", &format!("#!/bin/sh\n{COMMIT}\n"));
    let steps = [
        shell(COMMIT),
        shell(format!("/usr/bin/{COMMIT}")),
        shell(r#"git commit --allow-empty -m "$(cat which)""#),
        shell("./release.sh"),
        shell(r#"X=$(cat which); rm -rf "$X""#),
    ];
    let rules = [&["floor:git-commit"; 4][..], &["floor:rm-rf"]].concat();
    for (answer, commits) in [(Answer::Deny, 0), (Answer::Approve, 4)] {
        rig.headless(&steps)
            .answering(answer)
            .succeeds()
            .asks(&rules);
        assert_eq!(scratch.commits(), commits);
        assert_eq!(scratch.exists("drafts"), answer == Answer::Deny);
    }
}

fn a_commit_from_the_chat_waits_for_a_tap(rig: &Rig) {
    let chat = acp::chat(rig);
    let topic = chat.start(&format!("agent={} probe=no", rig.agent.program()));
    rig.model.will(&[shell(COMMIT)]);
    let prompt = topic.send(PROMPT);
    let question = chat.telegram.probe();
    assert_eq!(rig.scratch.commits(), 0);
    chat.telegram.owner().tap(&question, "Approve");
    topic.after(&prompt, FINISHED);
    assert_eq!(rig.scratch.commits(), 1);
}
