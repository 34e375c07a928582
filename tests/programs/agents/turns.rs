//! Each prompt that a real agent is given gets one checkpoint, before the agent acts on it.

use super::model::{PROMPT, shell};
use super::rig::{Agent, Rig};

fn the_turn_has_a_checkpoint(rig: &Rig) {
    let session = rig.headless(&[shell("echo made >made")]);
    session.args(rig.agent.unguarded()).run().succeeds();
    let stat = rig.scratch.zapbox(["diff", "--stat"]).run();
    let turns: Vec<_> = stat
        .stdout
        .lines()
        .filter(|line| line.contains("before the turn"))
        .collect();
    assert!(
        matches!(turns[..], [only] if only.contains(PROMPT)),
        "{stat}"
    );
    assert!(rig.scratch.exists("made"));
    rig.scratch
        .zapbox(["undo", "--to", "1", "--yes"])
        .run()
        .succeeds();
    assert!(!rig.scratch.exists("made"));
}

#[test]
fn codex() {
    the_turn_has_a_checkpoint(&Rig::new(Agent::Codex));
}

#[test]
fn claude() {
    the_turn_has_a_checkpoint(&Rig::new(Agent::Claude));
}

#[test]
fn opencode() {
    the_turn_has_a_checkpoint(&Rig::new(Agent::Opencode));
}

#[test]
fn gemini_with_the_installed_hook() {
    let rig = Rig::new(Agent::Gemini);
    rig.hook("install");
    the_turn_has_a_checkpoint(&rig);
}
