//! An agent's hook reports each prompt, and the turn gets a checkpoint that is labelled with it.

use serde_json::json;
use zapbox_test_support::Scratch;

/// Runs a session in which turn N writes N to `file`, and returns the lines about its checkpoints.
fn checkpoints(scratch: &Scratch, payloads: &[String]) -> Vec<String> {
    let mut script = "set -e; ".to_owned();
    for (turn, payload) in (1..).zip(payloads) {
        let payload = scratch.write(scratch.outside().join(turn.to_string()), payload);
        let zapbox = scratch.binary();
        script += &format!("{zapbox:?} hook turn <{payload:?}; echo {turn} >file; ");
    }
    scratch.sh(&script).run().succeeds().prints("");
    let stat = scratch.zapbox(["diff", "--stat"]).run().stdout;
    let labels = stat
        .lines()
        .filter_map(|line| line.split_once("before the turn "));
    let timed = labels.map(|(_, label)| label.rsplit_once("  (20").unwrap());
    timed.map(|(label, _)| label.to_owned()).collect()
}

fn payload(prompt: &str) -> String {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}).to_string()
}

#[test]
fn one_turn_can_be_undone_and_the_one_before_it_kept() {
    let scratch = Scratch::new();
    let labels = checkpoints(
        &scratch,
        &["add a parser", "\n now test it\nwith care"].map(payload),
    );
    assert_eq!(labels, ["\"add a parser\"", "\"now test it\""]);
    scratch
        .zapbox(["undo", "--to", "2", "--yes"])
        .run()
        .succeeds();
    assert_eq!(scratch.read("file"), "1\n");
}

#[test]
fn a_label_is_short_and_holds_no_key_and_no_control_character() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let cut_key = format!("{} {key}", "x".repeat(60));
    let prompts = [&cut_key, &"é".repeat(5_000_000), "a\x1b[2Jb"];
    let labels = checkpoints(&Scratch::new(), &prompts.map(payload));
    assert!(
        labels[0].contains("xxx") && !labels[0].contains("a1B2"),
        "{labels:?}"
    );
    assert_eq!(labels[1], format!("\"{}...\"", "é".repeat(80)));
    assert!(labels[2].contains("[2Jb") && !labels[2].contains('\x1b'));
}

#[test]
fn no_prompt_is_kept_for_an_owner_who_keeps_no_commands() {
    let scratch = Scratch::new();
    scratch.configure("ledger.commands = 'hash'");
    assert_eq!(checkpoints(&scratch, &[payload("private")]), ["\"...\""]);
}

#[test]
fn no_failure_blocks_the_prompt_or_adds_to_it() {
    let scratch = Scratch::new();
    assert_eq!(checkpoints(&scratch, &["{".to_owned()]), ["\"\""]);
    let hook = || scratch.zapbox(["hook", "turn"]).stdin(payload("a"));
    hook().run().succeeds().prints("");
    let dead = hook().env("ZAPBOX_GATE", scratch.outside().join("gone"));
    dead.run().succeeds().prints("");
}
