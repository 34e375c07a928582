//! A repository is undone as git: by refs, stashes and index entries.

use zapbox_test_support::{Outcome, Scratch};

use super::owners::Open;
use super::{id_of_undo, undo};

pub const MAY_COMMIT: [&str; 2] = ["--approve", "floor:git-commit"];

fn with_a_commit() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a", "first\n");
    scratch.git(["add", "."]);
    scratch.git(["commit", "-m", "first"]);
    scratch
}

fn session(scratch: &Scratch, script: &str) -> Outcome {
    scratch
        .sh(script)
        .options(MAY_COMMIT)
        .run()
        .succeeds()
        .clone()
}

#[track_caller]
fn assert_state(scratch: &Scratch, subjects: &str, status: &str) {
    assert_eq!(
        scratch.git(["log", "--format=%s"]).replace('\n', " "),
        subjects
    );
    assert_eq!(scratch.git(["status", "--short"]), status);
    scratch.git(["fsck", "--strict"]);
}

/// Makes git write the index anew.
const STATUS: &str = "touch -d @1000 $(git ls-files); git status";

#[test]
fn after_the_owners_status_a_rejected_commit_leaves_nothing_in_the_index() {
    let scratch = with_a_commit();
    session(
        &scratch,
        "echo rejected >> a; echo new > b; git add .; git commit -m rejected",
    );
    scratch.bare_sh(STATUS).run().succeeds();
    let undone = undo(&scratch, &[]);
    undone
        .succeeds()
        .shows("drops 1 commit: ")
        .shows(" rejected")
        .never_says("paths in .git/\n");
    assert_state(&scratch, "first", "");
    undo(&scratch, &[]).succeeds().says("nothing to undo");
    undo(&scratch, &[id_of_undo(&undone)]).succeeds();
    assert_state(&scratch, "rejected first", "");
}

#[test]
fn a_commit_is_undone_for_an_owner_who_keeps_no_commands() {
    let scratch = with_a_commit();
    scratch.configure("ledger.commands = 'hash'");
    session(&scratch, "echo rejected >> a; git commit -am rejected");
    let owners = "git switch -c side main~; git commit --allow-empty -m owner; git switch main";
    scratch.bare_sh(owners).run().succeeds();
    undo(&scratch, &[]);
    assert_state(&scratch, "first", "");
    assert_eq!(scratch.git(["log", "-1", "--format=%s", "side"]), "owner");
}

#[test]
fn a_commit_of_the_owners_on_top_stays_with_its_reflog() {
    let scratch = with_a_commit();
    let mut session = Open::start(&scratch, &MAY_COMMIT);
    session.run("echo agent > b; git add b; git commit -qm agent");
    let owners = "echo owner > c; git add c; git commit -m owner";
    scratch.bare_sh(owners).run().succeeds();
    session.run("git status");
    session.end();
    undo(&scratch, &[]).exits(1).shows("leave     .git: ");
    assert_state(&scratch, "owner agent first", " D b");
    assert!(scratch.git(["reflog"]).contains("commit: owner"));
}

#[test]
fn a_session_that_only_ran_status_takes_back_nothing_of_the_owners_commit() {
    let scratch = with_a_commit();
    let mut session = Open::start(&scratch, &[]);
    scratch.bare_sh("touch -d @1000 a").run().succeeds();
    session.run("git status");
    scratch
        .bare_sh("echo owner >> a; git commit -am owner")
        .run()
        .succeeds();
    session.end();
    undo(&scratch, &[]).succeeds();
    assert_state(&scratch, "owner first", "");
}

#[test]
fn the_preview_says_which_commits_were_pushed() {
    let scratch = with_a_commit();
    let commit = "echo $0 > $0; git add $0; git commit -qm $0";
    session(
        &scratch,
        &format!("sh -c '{commit}' one; sh -c '{commit}' two"),
    );
    let push = "git init -q --bare $OUTSIDE/r; git remote add origin $OUTSIDE/r; git push origin main~:refs/heads/main";
    scratch.bare_sh(push).run().succeeds();
    let undone = undo(&scratch, &[]);
    undone
        .succeeds()
        .shows("drops 2 commits: ")
        .shows(" one (already pushed)");
    assert!(!undone.stdout.contains("two (already"), "{undone}");
    assert_state(&scratch, "first", "");
}

#[test]
fn each_commit_has_a_checkpoint_so_the_first_can_stay_and_the_second_go() {
    for prepare in [
        "true",
        "git config core.logAllRefUpdates false; rm -r .git/logs",
    ] {
        let scratch = with_a_commit();
        scratch.bare_sh(prepare).run().succeeds();
        let script = "echo 1 >> a; git commit -qam 'The first'; echo 2 >> a; touch b; git add .; git commit -qm 'The second'";
        session(&scratch, script);
        let stat = scratch.zapbox(["diff", "--stat"]).run();
        stat.shows("checkpoint 1: after the commit \"The first\"  (20");
        stat.shows("checkpoint 2: after the commit \"The second\"  (20");
        undo(&scratch, &["--to", "1"]).succeeds();
        assert_state(&scratch, "The first first", "");
        undo(&scratch, &[]).succeeds();
        assert_state(&scratch, "first", "");
    }
}

#[test]
fn stashes_and_branches_of_the_owners_stay_beside_the_sessions_that_go() {
    let scratch = with_a_commit();
    let mut session = Open::start(&scratch, &MAY_COMMIT);
    session.run("git branch agents; echo agent >> a; git stash -qm agent");
    let owners = "git branch owners; echo owner > b; git stash -um owner; git gc -q";
    scratch.bare_sh(owners).run().succeeds();
    session.end();
    undo(&scratch, &[]).succeeds();
    assert_eq!(scratch.git(["stash", "list"]), "stash@{0}: On main: owner");
    assert_eq!(
        scratch.git(["branch", "--format=%(refname:short)"]),
        "main\nowners"
    );
    assert_state(&scratch, "first", "");
}

#[test]
fn nothing_is_undone_while_git_holds_a_lock() {
    let scratch = with_a_commit();
    session(&scratch, "echo agent >> a; git commit -qam agent");
    let lock = scratch.write(".git/index.lock", "");
    undo(&scratch, &[]).exits(1).says("git is at work");
    std::fs::remove_file(lock).unwrap();
    assert_state(&scratch, "agent first", "");
    undo(&scratch, &[]).succeeds();
    assert_state(&scratch, "first", "");
}

#[test]
fn a_worktree_that_the_session_made_goes_unless_the_owner_has_committed_in_it() {
    for is_used in [false, true] {
        let scratch = with_a_commit();
        session(&scratch, "git worktree add -q side");
        let owners = if is_used {
            "git commit --allow-empty -m owner"
        } else {
            STATUS
        };
        scratch.bare_sh(owners).cwd("side").run().succeeds();
        undo(&scratch, &[]).exits(is_used.into());
        scratch.git(["fsck", "--strict"]);
        assert_eq!(
            scratch
                .git(["log", "--all", "--format=%s"])
                .contains("owner"),
            is_used
        );
        assert_eq!(
            scratch.git(["worktree", "list"]).lines().count(),
            1 + usize::from(is_used)
        );
        if is_used {
            assert_eq!(
                scratch.git(["-C", "side", "log", "-1", "--format=%s"]),
                "owner"
            );
        }
    }
}

#[test]
fn the_diff_takes_paths_and_a_project() {
    let scratch = with_a_commit();
    session(&scratch, "mkdir src; echo one > src/one; echo two > two");
    let project = scratch.project();
    for diff in [
        scratch.zapbox(["diff", "--", "src"]),
        scratch.zapbox(["diff", "--", "one"]).cwd("src"),
        scratch
            .zapbox(["diff", "--project"])
            .arg(&project)
            .args(["--", "src"])
            .cwd(scratch.outside()),
    ] {
        diff.run().succeeds().shows("+one").never_says("two");
    }
}

#[test]
fn one_git_that_makes_two_commits_has_a_checkpoint_between_them() {
    let scratch = with_a_commit();
    let prepare = "git switch -c side; for n in one two; do touch $n; git add $n; git commit -m $n; done; git switch main; git commit --allow-empty -m second";
    scratch.bare_sh(prepare).run().succeeds();
    session(&scratch, "git cherry-pick main..side");
    undo(&scratch, &["--to", "1"]).succeeds();
    assert_state(&scratch, "one second first", "");
    scratch.bare_sh("find .git -name '*.lock'").run().prints("");
}

#[test]
fn a_checkpoint_in_the_middle_of_a_git_command_brings_back_no_lock() {
    let scratch = with_a_commit();
    let script = "git update-ref refs/heads/main $(git commit-tree -p HEAD -m new HEAD:)";
    let outcome = scratch
        .sh(script)
        .answering(zapbox_test_support::Answer::Approve);
    outcome.succeeds().asks(&["floor:git-commit"]);
    undo(&scratch, &["--to", "1"]).succeeds();
    assert_state(&scratch, "first", "");
    scratch.bare_sh("find .git -name '*.lock'").run().prints("");
}

#[test]
fn a_lock_that_the_sessions_git_left_behind_goes_with_the_rest() {
    let scratch = with_a_commit();
    session(&scratch, "touch new; git add new; touch .git/index.lock");
    undo(&scratch, &[]).succeeds();
    assert!(!scratch.exists(".git/index.lock"));
    assert_state(&scratch, "first", "");
}

#[test]
fn rejected_work_that_the_owner_has_staged_is_named() {
    let scratch = with_a_commit();
    session(&scratch, "echo rejected >> a; touch new unstaged");
    scratch
        .bare_sh("touch mine; git add a new mine")
        .run()
        .succeeds();
    let undone = undo(&scratch, &[]);
    undone
        .exits(1)
        .shows("leave     a  (it stays staged")
        .shows("leave     new  (it stays staged");
    undone.never_says("mine").never_says("leave     unstaged");
    assert_state(&scratch, "first", "MM a\nA  mine\nAD new");
}

#[test]
fn what_was_taken_further_back_is_not_brought_forward_to_a_checkpoint() {
    let scratch = with_a_commit();
    session(
        &scratch,
        "echo 1 >> a; mv a b; git add .; git commit -qm one; touch c",
    );
    undo(&scratch, &["--", "a"]).succeeds();
    undo(&scratch, &["--to", "1"]).succeeds();
    scratch.bare_sh("ls; cat a").run().prints("a\nfirst\n");
}
