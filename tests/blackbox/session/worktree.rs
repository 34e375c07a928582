//! `zapbox run --worktree`, and the other places where git keeps a repository's folder.

use zapbox_test_support::{Answer, Cmd, Scratch};

use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE};

const KEY: &str = "sk_live_q8Zr1vX0bN4mK7pL2wY9cT5h";

fn repository(format: &str) -> Scratch {
    let scratch = Scratch::new();
    let setup = format!(
        "rm -r .git; git init -q --ref-format={format}; echo a >a; printf '.env\nbuild\n*.log\n' >.gitignore; git add .
        git commit -qm first; git branch packed; git pack-refs --all; git branch loose
        echo STRIPE_KEY={KEY} >.env; mkdir build; touch build/out old.log"
    );
    scratch.bare(["sh", "-ec", &setup]).run().succeeds();
    scratch
}

fn in_worktree<'a>(scratch: &'a Scratch, script: &str) -> Cmd<'a> {
    scratch.sh(script).options(["--worktree=fix"])
}

/// Runs the command that stands before `verb` in the end line.
fn follow(scratch: &Scratch, end: &str, verb: &str) {
    let (before, _) = end.split_once(&format!("` {verb} it")).unwrap();
    let command = scratch.bare_sh(before.rsplit('`').next().unwrap());
    command.cwd("/").run().succeeds();
}

#[test]
fn it_works_on_a_branch_of_its_own_and_the_end_line_merges_and_drops_it() {
    let scratch = repository("files");
    let script = "ls -A; cat .env; echo b >a; git commit -qam second; ! echo c >../app/a";
    let outcome = in_worktree(&scratch, script).answering(Answer::Approve);
    outcome.succeeds().asks(&[COMMIT_RULE]).never_says(KEY);
    outcome.shows(".env\n.git\n.gitignore\na\nSTRIPE_KEY=sk_live_");
    assert_eq!(scratch.read("a"), "a\n");
    assert!(scratch.read("../app-fix/.env").contains(KEY));

    in_worktree(&scratch, "cat a")
        .run()
        .prints("b\n")
        .says("merges it");
    follow(&scratch, &outcome.stderr, "merges");
    assert_eq!(scratch.read("a"), "b\n");
    follow(&scratch, &outcome.stderr, "drops");
    assert!(!scratch.exists("../app-fix"));
    assert_eq!(scratch.git(["branch", "--list", "zapbox/*"]), "");
}

#[test]
fn only_one_that_holds_nothing_new_is_removed() {
    for (script, stays) in [
        ("cat a .env; git status", false),
        ("echo b >a", true),
        ("touch new", true),
        ("git update-index --skip-worktree a; echo work >a", true),
        ("touch new.log", true),
        ("echo B=1 >>.env", true),
        ("git commit -q --allow-empty -m x; git reset -q HEAD~", true),
    ] {
        let scratch = repository("files");
        let session = scratch.sh(script).options(["--worktree"]);
        session.answering(Answer::Approve).succeeds();
        assert_eq!(
            scratch.git(["worktree", "list"]).lines().count(),
            1 + usize::from(stays),
            "{script}"
        );
        assert_eq!(
            scratch.git(["branch", "--list", "zapbox/*"]).is_empty(),
            !stays
        );
    }
}

#[test]
fn what_the_owner_saves_there_meanwhile_keeps_it() {
    let scratch = repository("files");
    let mut session = in_worktree(
        &scratch,
        "echo ready; until [ -e mine.log ]; do sleep 0.02; done",
    )
    .spawn();
    session.first_line();
    let file = scratch.write("../app-fix/mine.log", "mine");
    session.finish().succeeds();
    assert!(file.exists());
}

#[test]
fn changing_another_branch_or_the_stash_asks() {
    for format in ["files", "reftable"] {
        for script in [
            "git branch -D packed",
            "git branch -D loose",
            "git branch -m loose renamed",
            "git update-ref refs/heads/main HEAD~",
            "echo b >a; git stash",
            "git -C ../app symbolic-ref HEAD refs/heads/loose",
        ] {
            let scratch = repository(format);
            scratch.git(["commit", "--allow-empty", "-m", "second"]);
            let refs = || {
                let all = scratch.git(["for-each-ref", "--exclude=refs/heads/zapbox"]);
                (all, scratch.git(["symbolic-ref", "HEAD"]))
            };
            let before = refs();
            for answer in [Answer::Deny, Answer::Approve] {
                in_worktree(&scratch, script)
                    .answering(answer)
                    .asks(&["floor:other-branch"]);
                assert_eq!(
                    refs() == before,
                    answer == Answer::Deny,
                    "{format}: {script}"
                );
            }
        }
        let scratch = repository(format);
        let script = "git switch -qc own && git switch -q - && git branch -D own && git merge loose && git gc -q && git tag v1";
        in_worktree(&scratch, script)
            .answering(Answer::Deny)
            .succeeds()
            .asks(&[]);
    }
}

#[test]
fn a_worktree_that_cannot_be_made_says_why_and_leaves_nothing() {
    let scratch = Scratch::new();
    in_worktree(&scratch, "true")
        .run()
        .exits(125)
        .says("no commit yet");
    scratch.git(["commit", "--allow-empty", "-m", "first"]);
    let file = scratch.write("../app-fix/mine", "");
    in_worktree(&scratch, "true")
        .run()
        .exits(125)
        .says("another name");
    assert!(file.exists());
    scratch
        .sh("true")
        .options(["--worktree=../x"])
        .run()
        .exits(125);
    scratch
        .session(["absent"])
        .options(["--worktree"])
        .run()
        .exits(127);
    assert_eq!(scratch.git(["branch"]), "* main");
}

#[test]
fn a_second_session_in_one_folder_says_so() {
    let scratch = repository("files");
    let mut first = scratch
        .sh(&format!("echo $ZAPBOX_SESSION; {AWAIT_GO}"))
        .spawn();
    let id = first.first_line();
    scratch.sh("true").run().says(&id).says("--worktree");
    in_worktree(&scratch, "true").run().never_says(&id);
    scratch.write("go", "");
    first.finish().never_says("--worktree");
}

#[test]
fn every_layout_of_gits_folder_can_commit() {
    for layout in [
        "git clone -q --bare app bare; cd bare; git worktree add -q main; git worktree add -q fix/one; cd fix/one",
        "git clone -q --bare app top/.bare; cd top; echo gitdir: .bare >.git; git worktree add -q fix/one; cd fix/one",
        "git clone -q --separate-git-dir=store app work; cd work",
        "git init -q --separate-git-dir=store work; cd work",
        "git clone -q app work; mv work/.git store; ln -s ../store work/.git; cd work",
        "git clone -q app work; mv work/.git store; export GIT_DIR=$PWD/store GIT_WORK_TREE=$PWD/work; cd work",
        "git clone -q --separate-git-dir=store app work; git -C work worktree add -q ../tree; cd tree",
        "git -C app worktree add -q ../tree; cd tree; echo gitdir: ../app/.git/worktrees/tree >.git",
    ] {
        let scratch = repository("files");
        let script = format!(
            "set -e; cd ..; {layout}
            for n in 1 2; do $ZB run --approve {COMMIT_RULE} sh -ec 'echo $0 >b; git add b; {COMMIT}' $n; done; git show HEAD:b"
        );
        scratch
            .bare_sh(&script)
            .run()
            .succeeds()
            .prints("2\n")
            .never_says("read-only");
    }
}

#[test]
fn another_projects_separate_folder_is_not_opened_by_naming_it() {
    let scratch = repository("files");
    for pointer in [
        "echo gitdir: ../store >.git",
        "ln -s ../store .git",
        "ln -s ../app/.git .git",
    ] {
        let script = format!(
            "cd ..; rm -rf store work planted; git clone -q --separate-git-dir=store app work
            mkdir planted; cd planted; cp -a ../work/a .; {pointer}; $ZB run touch ../store/made ../app/.git/made"
        );
        scratch.bare_sh(&script).run().says("read-only");
        assert!(!scratch.exists("../store/made") && !scratch.exists(".git/made"));
    }
}

#[test]
fn the_end_runs_nothing_that_an_unguarded_session_has_planted() {
    let scratch = repository("files");
    let script = r#"git config filter.x.clean "touch $OUTSIDE/ran; cat"; echo 'a filter=x' >../app/.git/info/attributes; touch a"#;
    in_worktree(&scratch, script)
        .options(["--files", "direct"])
        .run()
        .succeeds();
    assert!(!scratch.outside().join("ran").exists());
    scratch.git(["-C", "../app-fix", "status"]);
    assert!(scratch.outside().join("ran").exists());
}

#[test]
fn a_commit_on_another_branch_asks_about_the_branch_too_and_the_end_line_follows_it() {
    let scratch = repository("files");
    let commit = |script: &str| {
        in_worktree(&scratch, &format!("{script}; {COMMIT}")).options(["--approve", COMMIT_RULE])
    };
    commit("git switch -q loose")
        .answering(Answer::Deny)
        .fails()
        .asks(&["floor:other-branch"]);
    assert_eq!(scratch.commits(), 1);
    let outcome = commit("git switch -qc feature").answering(Answer::Deny);
    follow(&scratch, &outcome.succeeds().asks(&[]).stderr, "merges");
    assert_eq!(scratch.git(["rev-list", "--count", "main"]), "2");
}

#[test]
fn each_branch_and_each_later_worktree_has_a_question_of_its_own() {
    let scratch = repository("files");
    let script =
        "echo ready; until [ -e ../late/a ]; do sleep 0.02; done; git worktree add -q $TMPDIR/own
        git branch -D loose; git branch -D packed; unlink ../app/.git/worktrees/late/index";
    let mut session = in_worktree(&scratch, script).patient().spawn();
    session.first_line();
    scratch
        .zapbox(["allow", "host", "a.example"])
        .run()
        .succeeds()
        .says("from now on");
    scratch.git(["worktree", "add", "../late"]);
    session
        .finish_answering(|_| Answer::Deny)
        .asks(&["floor:other-branch"; 3]);
    assert!(scratch.exists(".git/worktrees/late/index"));
}

#[test]
fn a_worktree_whose_folder_was_deleted_is_made_again() {
    let scratch = repository("files");
    in_worktree(&scratch, "touch new").run().succeeds();
    std::fs::remove_dir_all(scratch.path("../app-fix")).unwrap();
    in_worktree(&scratch, "cat a").run().prints("a\n");
}
