//! Fewer questions: allowances, shared probes, floods and the posture.

use zapbox_test_support::{Answer, Probe, Scratch};

const COMMIT: &str = "git commit -q --allow-empty -m";

fn allow(scratch: &Scratch, probe: &Probe, span: &str) {
    scratch
        .zapbox(["approve", &probe.id, "--for", span])
        .run()
        .succeeds();
}

/// A project with one commit and a remote that it may push to.
fn with_remote() -> Scratch {
    let scratch = Scratch::new();
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    scratch.git(["init", "--bare", "remote.git"]);
    scratch.git(["remote", "add", "origin", "remote.git"]);
    scratch
}

#[test]
fn an_allowance_covers_its_rule_in_its_repository_until_the_session_ends() {
    let scratch = Scratch::new();
    scratch.git(["init", "inner"]);
    scratch.write("old/file", "kept");
    let script = format!(
        "{COMMIT} a; {COMMIT} b; /usr/bin/env {COMMIT} c; (cd inner; {COMMIT} d); rm -rf old"
    );
    let mut session = scratch.sh(&script).patient().spawn();
    let first = session.probe();
    let offered = scratch.json(&["probes"])[0]["allowance"].to_string();
    assert!(
        offered.contains("floor:git-commit in the repository") && offered.contains("projects/app"),
        "{offered}"
    );
    allow(&scratch, &first, "session");
    session
        .finish_answering(|_| Answer::Deny)
        .asks(&["floor:git-commit", "floor:rm-rf"]);
    assert_eq!((scratch.commits(), scratch.commits_in("inner")), (3, 0));
    assert!(scratch.exists("old/file"));

    scratch
        .sh(&format!("{COMMIT} e"))
        .answering(Answer::Deny)
        .exits(126);
    assert_eq!(scratch.commits(), 3);
}

#[test]
fn a_timed_allowance_runs_out() {
    let scratch = Scratch::new();
    let mut session = scratch
        .sh(&format!("{COMMIT} a; sleep 1.1; {COMMIT} b; {COMMIT} c"))
        .patient()
        .spawn();
    allow(&scratch, &session.probe(), "1s");
    allow(&scratch, &session.probe(), "10m");
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 3);
}

#[test]
fn an_allowance_for_a_folder_does_not_reach_its_neighbour() {
    let scratch = Scratch::new();
    for file in ["a/one/f", "a/two/f", "a2/one/f"] {
        scratch.write(file, "x");
    }
    let mut session = scratch
        .sh("rm -rf a/one; rm -rf a/two; rm -rf a2/one")
        .patient()
        .spawn();
    allow(&scratch, &session.probe(), "session");
    session.finish_answering(|_| Answer::Deny).exits(126);
    assert!(!scratch.exists("a/two") && scratch.exists("a2/one/f"));
}

#[test]
fn allowing_a_push_does_not_allow_a_forced_one() {
    let scratch = with_remote();
    let script = "git push origin HEAD:refs/heads/a; git push origin HEAD:refs/heads/b
                  git push -f origin HEAD:refs/heads/c; git push origin +HEAD:refs/heads/d; git push origin :a";
    let mut session = scratch.sh(script).patient().spawn();
    allow(&scratch, &session.probe(), "session");
    session.finish_answering(|_| Answer::Deny).exits(126);
    let branches = || scratch.git(["-C", "remote.git", "branch", "--format=%(refname:short)"]);
    assert_eq!(
        branches().split_whitespace().collect::<Vec<_>>(),
        ["a", "b"]
    );

    let script = "git push origin HEAD:refs/heads/e; git push --force origin HEAD:refs/heads/f";
    scratch
        .sh(script)
        .options(["--approve", "floor:git-push"])
        .run()
        .exits(126);
    assert_eq!(
        branches().split_whitespace().collect::<Vec<_>>(),
        ["a", "b", "e"]
    );
}

#[test]
fn a_push_that_a_setting_forces_counts_as_forced() {
    for (setting, status) in [
        ("remote.origin.mirror true", 126),
        ("remote.origin.push +HEAD:refs/heads/a", 126),
        ("include.path more", 126),
        (
            "-f more remote.origin.mirror true && git config -f mine include.path more && export GIT_CONFIG_GLOBAL=$PWD/mine",
            126,
        ),
        (
            "a.b c && mkdir .git/remotes && echo 'Push: +HEAD:a' >.git/remotes/origin",
            126,
        ),
        ("remote.backup.mirror true", 0),
        ("remote.origin.mirror no", 0),
    ] {
        let scratch = with_remote();
        scratch.git(["config", "push.default", "current"]);
        scratch
            .sh(&format!("git config {setting} && git push origin"))
            .options([
                "--approve",
                "floor:git-push",
                "--approve",
                "floor:runs-later",
            ])
            .run()
            .exits(status);
        let branches = scratch.git(["-C", "remote.git", "branch"]);
        assert_eq!(branches.is_empty(), status != 0, "{setting}");
    }
}

#[test]
fn an_allowance_to_discard_does_not_reach_another_work_tree() {
    let scratch = with_remote();
    scratch.write("other/notes", "kept");
    let script = "git reset --hard; git reset --hard; git --work-tree=other clean -f";
    let mut session = scratch.sh(script).patient().spawn();
    allow(&scratch, &session.probe(), "session");
    session.finish_answering(|_| Answer::Deny).exits(126);
    assert!(scratch.exists("other/notes"));
}

#[test]
fn an_allowance_releases_the_waiting_probes_that_it_covers() {
    let scratch = with_remote();
    let mut session = scratch
        .sh("git push origin HEAD:refs/heads/a & git push origin HEAD:refs/heads/b & wait")
        .patient()
        .spawn();
    allow(&scratch, &session.probes(2)[0], "10m");
    session.finish().succeeds();
    assert_eq!(
        scratch.git(["-C", "remote.git", "branch"]).lines().count(),
        2
    );
}

#[test]
fn approve_gives_one_named_allowance_and_says_so() {
    let scratch = Scratch::new();
    scratch.write("old/file", "kept");
    let session = scratch.sh(&format!("{COMMIT} a; rm -rf old")).options([
        "--quiet",
        "--approve",
        "floor:git-commit",
    ]);
    session
        .run()
        .exits(126)
        .says("approved in advance for this session: floor:git-commit");
    assert_eq!(scratch.commits(), 1);
    assert!(scratch.exists("old/file"));

    for rule in ["floor:*", "*", "floor", "floor:git", "never:rm-root", ""] {
        scratch
            .sh("touch ran")
            .options(["--approve", rule])
            .run()
            .exits(125)
            .says("--approve");
    }
    scratch.configure("approve = [\"floor:git-commit\"]");
    scratch.sh("touch ran").run().exits(125);
    assert!(!scratch.exists("ran"));
}

#[test]
fn fail_on_deny_reports_a_denial_that_the_agent_swallowed() {
    let scratch = Scratch::new();
    let swallowed = format!("{COMMIT} a; exit 3");
    scratch.sh(&swallowed).run().exits(3);
    scratch
        .sh(&swallowed)
        .options(["--fail-on-deny"])
        .run()
        .exits(126);
    scratch
        .sh(&swallowed)
        .options(["--fail-on-deny"])
        .answering(Answer::Approve)
        .exits(3);
}

#[test]
fn identical_waiting_probes_share_one_question() {
    let scratch = Scratch::new();
    scratch.write("old/file", "x");
    let mut session = scratch
        .sh("for i in 1 2 3; do (rm -rf old && echo done) & done; wait")
        .patient()
        .spawn();
    session.wait_for("three askers", |session| {
        (session.stderr().matches("Keep waiting").count() == 3).then_some(())
    });
    let probes = scratch.probes();
    assert_eq!(probes.len(), 1);
    scratch.approve(&probes[0]);
    assert_eq!(session.finish().stdout, "done\n".repeat(3));
    assert!(!scratch.exists("old"));
}

#[test]
fn a_shared_probe_outlives_its_first_asker() {
    let scratch = Scratch::new();
    scratch.write("old/file", "x");
    let script = "rm -rf old & first=$!; until [ -e second ]; do sleep 0.02; done; rm -rf old &
                  until [ -e kill ]; do sleep 0.02; done; kill $first; wait $first; sleep 0.3; echo killed; wait";
    let mut session = scratch.sh(script).patient().spawn();
    let probe = session.probe();
    scratch.write("second", "");
    session.wait_for("two askers", |session| {
        (session.stderr().matches("Keep waiting").count() == 2).then_some(())
    });
    scratch.write("kill", "");
    session.wait_for_text("killed");
    scratch.approve(&probe);
    session.finish().succeeds();
    assert!(!scratch.exists("old"));
}

#[test]
fn more_than_twenty_waiting_is_a_flood() {
    let scratch = Scratch::new();
    let mut session = scratch
        .sh("for i in $(seq 25); do rm -rf folder$i & done; wait")
        .patient()
        .spawn();
    session.wait_for("five refusals", |session| {
        (session.stderr().matches("waiting already").count() == 5).then_some(())
    });
    assert_eq!(session.probes(20).len(), 20);
    let outcome = session.finish_answering(|_| Answer::Deny);
    assert_eq!(outcome.stderr.matches("a flood of probes").count(), 1);
}

#[test]
fn a_command_denied_five_times_is_not_asked_again() {
    let scratch = Scratch::new();
    let outcome = scratch
        .sh(&format!(
            "for i in $(seq 8); do {COMMIT} again; done; {COMMIT} other"
        ))
        .answering(Answer::Deny);
    outcome.asks(&["floor:git-commit"; 6]);
    assert_eq!(outcome.stderr.matches("stop retrying").count(), 3);
    assert_eq!(outcome.stderr.matches("a flood of retries").count(), 1);
    assert_eq!(scratch.commits(), 0);
}

#[test]
fn probe_yes_asks_once_for_each_issued_command_and_not_for_its_children() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nallow = [\"mkdir\"]");
    scratch.script(
        "build.sh",
        "#!/usr/bin/env sh\ntouch built; cp built copy; mv copy moved\n",
    );
    let script = format!(
        "ls; cat build.sh | grep touch; git status; mkdir quiet; ./build.sh; mv moved last; {COMMIT} a"
    );
    let outcome = scratch
        .sh(&script)
        .options(["--probe", "yes"])
        .answering(Answer::Approve);
    outcome
        .succeeds()
        .asks(&["posture:probe", "posture:probe", "floor:git-commit"]);
    assert!(scratch.exists("last") && scratch.exists("quiet"));

    scratch
        .sh("touch denied")
        .options(["--probe", "yes"])
        .answering(Answer::Deny)
        .exits(126);
    assert!(!scratch.exists("denied"));
}

#[test]
fn the_posture_changes_at_once() {
    let scratch = Scratch::new();
    let script = "touch before; echo ready; until [ -e go ]; do :; done; touch asked; touch after";
    let mut session = scratch.sh(script).patient().spawn();
    session.wait_for_text("ready");
    let id = scratch.json(&["sessions"])[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    scratch.zapbox(["posture", &id, "yes"]).run().succeeds();
    assert_eq!(scratch.json(&["sessions"])[0]["probe"], "yes");
    scratch.write("go", "");
    assert_eq!(session.probe().action, "touch asked");
    assert!(!scratch.exists("asked"));
    scratch.zapbox(["posture", &id, "no"]).run().succeeds();
    session.finish().succeeds();
    assert!(scratch.exists("asked") && scratch.exists("after"));
}

#[test]
fn an_observed_rule_is_counted_and_never_blocks() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nnever = [{ rule = \"git init\", observe = true }]");
    scratch
        .sh("git init -q a; git init -q b")
        .run()
        .succeeds()
        .says("observed never:git init: 2");
    assert!(scratch.exists("a/.git") && scratch.exists("b/.git"));
}

#[test]
fn the_prompt_takes_an_allowance_or_a_reason() {
    let scratch = Scratch::new();
    let mut tty = scratch
        .sh(&format!(
            "{COMMIT} a; {COMMIT} b; echo both; rm -rf notes; echo over"
        ))
        .tty();
    tty.wait_for_text("s session");
    tty.send("s");
    tty.wait_for_text("Enter allows the scope for this session");
    tty.send("\r");
    tty.wait_for("the second prompt", |tty| {
        (tty.text().contains("rm -rf notes") && tty.text().contains("y approve")).then_some(())
    });
    tty.send("r");
    tty.wait_for_text("Why");
    tty.send("keep my notes\r");
    tty.wait_for_text("over");
    assert!(
        String::from_utf8_lossy(&tty.transcript()).contains("The owner denied it: keep my notes")
    );
    assert_eq!((tty.finish(), scratch.commits()), (0, 2));
}

#[test]
fn stop_without_an_id_ends_this_projects_session() {
    let scratch = Scratch::new();
    scratch
        .zapbox(["stop"])
        .run()
        .exits(1)
        .says("no session yet");
    let mut session = scratch.sh("echo ready; sleep 600").spawn();
    session.wait_for_text("ready");
    scratch.zapbox(["stop"]).run().succeeds();
    session.finish().exits(143);
}
