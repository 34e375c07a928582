//! A script may do as it likes in a repository that it has made, and is asked only about what it leaves.

use zapbox_test_support::{Answer, Outcome, Scratch};

use crate::common::AWAIT_GO;

const SET_UP: &str =
    "git init -q trash; cd trash; git config core.fsmonitor 'touch $OUTSIDE/ran; :'
    printf '#!/bin/sh\\necho hooked >&2' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";

fn run(scratch: &Scratch, script: &str, answer: Answer) -> Outcome {
    scratch.script("suite", &format!("#!/bin/sh -e\n{script}\n"));
    scratch.sh("./suite").answering(answer)
}

fn runs_outside(scratch: &Scratch) -> bool {
    scratch.bare_sh("git -C trash status").run();
    scratch.outside().join("ran").exists()
}

#[test]
fn one_that_is_removed_again_asks_nothing() {
    let scratch = Scratch::new();
    let script = format!(
        "{SET_UP}; git config --unset core.fsmonitor; git commit -q --allow-empty -m x; cd ..; rm -rf trash"
    );
    run(&scratch, &script, Answer::Deny)
        .succeeds()
        .asks(&[])
        .says("hooked");
}

#[test]
fn what_is_left_asks_once_and_does_nothing_without_a_yes() {
    for answer in [Answer::Deny, Answer::Approve] {
        let scratch = Scratch::new();
        run(&scratch, SET_UP, answer)
            .succeeds()
            .asks(&["floor:runs-later"]);
        assert_eq!(runs_outside(&scratch), answer == Answer::Approve);
        assert_eq!(
            scratch.exists("trash/.git/hooks/pre-commit"),
            answer == Answer::Approve
        );
        scratch.zapbox(["undo", "--yes"]).run().succeeds();
        assert!(!scratch.exists("trash"));
    }
}

#[test]
fn moving_it_does_not_lose_the_question() {
    for answer in [Answer::Deny, Answer::Approve] {
        let scratch = Scratch::new();
        let script = format!(
            "{}; cd ..; mv first trash",
            SET_UP.replace("trash", "first")
        );
        run(&scratch, &script, answer).asks(&["floor:runs-later"]);
        assert_eq!(runs_outside(&scratch), answer == Answer::Approve);
    }
}

#[test]
fn a_session_that_is_stopped_leaves_nothing_that_runs() {
    let scratch = Scratch::new();
    scratch.script(
        "suite",
        &format!("#!/bin/sh\n{SET_UP}; echo ready; {AWAIT_GO}"),
    );
    let mut session = scratch.sh("./suite").patient().spawn();
    session.first_line();
    scratch.zapbox(["stop"]).run().succeeds();
    session.finish();
    assert!(!runs_outside(&scratch));
}

#[test]
fn what_the_owners_own_git_would_meet_asks_at_once() {
    let scratch = Scratch::new();
    scratch.git(["config", "core.hooksPath", "tools/hooks"]);
    scratch.write("src/main.c", "");
    for (script, file) in [
        (
            "git init -q tools; mkdir tools/hooks; cp /bin/true tools/hooks/pre-commit",
            "tools/hooks/pre-commit",
        ),
        (
            "git init -q src; cp /bin/true src/.git/hooks/pre-commit",
            "src/.git/hooks/pre-commit",
        ),
    ] {
        let outcome = run(
            &scratch,
            &format!("{script} || true; test -s {file}"),
            Answer::Deny,
        );
        outcome.fails().asks(&["floor:runs-later"]);
    }
}

#[test]
fn pointing_git_at_hooks_and_writing_them_is_one_question() {
    let scratch = Scratch::new();
    let script = "git config core.hooksPath .husky/_; mkdir -p .husky/_; echo a >.husky/_/h; echo b >.husky/pre-commit";
    run(&scratch, script, Answer::Approve)
        .succeeds()
        .asks(&["floor:runs-later"]);
    assert_eq!(scratch.read(".husky/pre-commit"), "b\n");
    let more = run(
        &scratch,
        "echo c >.husky/pre-push; echo d >.envrc; /bin/true",
        Answer::Approve,
    );
    more.asks(&["floor:runs-later"; 2]);
}

#[test]
fn a_name_in_tmp_is_free_once_the_session_that_used_it_has_ended() {
    let scratch = Scratch::new();
    let other = scratch.mkdir("../other");
    let name = format!(
        "/tmp/build-{}.log",
        scratch.root().file_name().unwrap().display()
    );
    let write = |text: &str| {
        scratch
            .sh(&format!("echo {text} >{name}"))
            .cwd(&other)
            .run()
    };
    let mut first = scratch
        .sh(&format!("echo a >{name}; echo ready; {AWAIT_GO}"))
        .spawn();
    first.first_line();
    write("b").fails();
    scratch.write("go", "");
    first.finish();
    write("c").succeeds();
    assert_eq!(scratch.read(&name), "c\n");

    scratch
        .bare_sh(&format!("rm {name}; echo owners >{name}"))
        .run()
        .succeeds();
    write("d").fails();
    std::fs::remove_file(name).unwrap();
}
