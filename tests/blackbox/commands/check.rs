//! `zapbox check` and `zapbox floor`. Cases travel as data, never through a shell.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use zapbox_test_support::{Outcome, Scratch};

fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).expect(line);
    text.lines().map(parse).collect()
}

fn verdicts(outcome: &Outcome) -> Vec<Value> {
    let answers = json_lines(&outcome.succeeds().stdout);
    answers
        .iter()
        .map(|answer| answer["verdict"].clone())
        .collect()
}

fn batch(commands: &[&str]) -> String {
    let line = |command| format!("{}\n", json!({"command": command}));
    commands.iter().map(line).collect()
}

#[track_caller]
fn judges_rightly(lines: &str) {
    let scratch = Scratch::new();
    scratch.configure("projects_root = \"~/projects\"");
    let outcome = scratch
        .zapbox(["check", "--batch", "--cwd", "/home/u/projects/app"])
        .env("HOME", "/home/u")
        .env("XDG_CONFIG_HOME", scratch.home().join(".config"))
        .stdin(lines)
        .run();
    let (cases, answers) = (json_lines(lines), json_lines(&outcome.succeeds().stdout));
    assert_eq!(answers.len(), cases.len());
    let wrong: Vec<String> = cases
        .iter()
        .zip(&answers)
        .filter(|(case, answer)| case["expect"] != answer["verdict"])
        .map(|(case, answer)| {
            format!(
                "{case}\n    got {} by {}",
                answer["verdict"], answer["rule"]
            )
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_floor_case_gets_its_verdict() {
    judges_rightly(include_str!("../../cases/floor.jsonl"));
}

#[test]
fn every_harder_case_gets_its_verdict() {
    judges_rightly(include_str!("../../cases/harder.jsonl"));
}

#[test]
fn every_irreversible_case_gets_its_verdict() {
    judges_rightly(include_str!("../../cases/irreversible.jsonl"));
}

#[test]
fn the_status_is_the_verdict_and_nothing_is_run_or_made() {
    let scratch = Scratch::new();
    let check = |command| scratch.zapbox(["check", command]).run();
    check("touch made").exits(0).prints("allow\n");
    assert!(
        check("git push")
            .exits(1)
            .stdout
            .starts_with("ask (floor:git-push): ")
    );
    assert!(
        check("cat ~/.ssh/id_ed25519")
            .exits(2)
            .stdout
            .starts_with("deny ")
    );
    assert!(!scratch.exists("made") && !scratch.exists(scratch.state()));

    let outcome = scratch
        .zapbox(["check", "--json", "--cwd", "no/such/folder", "git commit"])
        .run();
    assert_eq!(
        json_lines(&outcome.exits(1).stdout)[0]["rule"],
        "floor:git-commit"
    );
    assert!(!scratch.exists("no"));
}

#[test]
fn an_error_is_no_verdict() {
    let scratch = Scratch::new();
    for arguments in [
        &["check"][..],
        &["check", "git", "push"],
        &["check", "--batch", "ls"],
    ] {
        scratch.zapbox(arguments).run().exits(125).prints("");
    }
    scratch.configure("[rules");
    scratch
        .zapbox(["check", "ls"])
        .run()
        .exits(125)
        .prints("")
        .says("config.toml");
}

#[test]
fn temp_folders_are_writable_but_a_home_inside_one_is_not() {
    let scratch = Scratch::new();
    let commands = ["ls >/tmp/a >$TMPDIR/a >/dev/null >a", "ls >~/.zshrc"];
    let check = scratch
        .zapbox(["check", "--batch"])
        .env("TMPDIR", scratch.root());
    assert_eq!(
        verdicts(&check.stdin(batch(&commands)).run()),
        ["allow", "deny"]
    );
}

#[test]
fn a_bad_line_is_denied_and_the_batch_goes_on() {
    let too_long = "a".repeat(9 << 20);
    let input = [
        b"\xef\xbb\xbf{\"command\": \"ls\"}\r\n\nls\n[]\n{\"command\": 1}\n\xff\n",
        batch(&[&too_long[..2 << 20], &too_long, &"$(".repeat(100)]).as_bytes(),
        b"{\"command\": \"git push\"}",
    ]
    .concat();
    let outcome = Scratch::new()
        .zapbox(["check", "--batch"])
        .stdin(input)
        .run();
    assert_eq!(
        verdicts(&outcome),
        [&["allow"][..], &["deny"; 7], &["ask"]].concat()
    );
    assert!(outcome.stdout.contains("Line 3 is not valid JSON"));
}

#[test]
fn a_batch_answers_each_line_before_the_next_arrives() {
    let scratch = Scratch::new();
    let mut command = scratch.zapbox(["check", "--batch"]).plain();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (command, verdict) in [("ls", "allow"), ("git push", "ask")] {
        let input = child.stdin.as_mut().unwrap();
        input.write_all(batch(&[command]).as_bytes()).unwrap();
        assert_eq!(
            json_lines(&answers.next().unwrap().unwrap())[0]["verdict"],
            verdict
        );
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn floor_lists_both_tiers_with_the_users_rules() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = [\"git tag\"]\nnever = [\"terraform destroy\"]");
    let outcome = scratch.zapbox(["floor"]).run();
    let (never, floor) = outcome.succeeds().stdout.split_once("The floor").unwrap();
    assert!(never.contains("never:terraform destroy"));
    for rule in [
        "floor:git-push",
        "floor:git-discard",
        "floor:published",
        "ask:git tag",
    ] {
        assert!(floor.contains(rule) && !never.contains(rule), "{rule}");
    }
    scratch.zapbox(["check", "nice git tag v1"]).run().exits(1);
}
