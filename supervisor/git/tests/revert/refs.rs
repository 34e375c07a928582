use crate::repository::{Repository, left};

#[test]
fn a_repository_that_nobody_else_used_comes_back_byte_for_byte_and_can_be_redone() {
    for script in [
        "c a; c b",
        "git checkout -qb topic; c a; git tag -am v2 v2",
        "c a; git gc -q; c b",
        "git gc -q",
        "git branch -qD old; git tag -d v1",
        "git branch -m main trunk",
        "git branch -qD old; git branch old/new",
        "git checkout -q --detach; c a",
        "git checkout -q --orphan fresh; c a",
        "git commit -q --amend -m other",
        "git stash -q; git stash drop -q 'stash@{1}'",
        "git stash clear; git reset -q --hard HEAD~",
        "git reflog expire --expire=now --all",
        "git reset -q --hard; git merge old || true",
        "git reset -q --hard; git rebase old || true",
    ] {
        for packing in ["", "git pack-refs --all"] {
            let repository = Repository::new();
            repository.run("git checkout -qb old; c base old; git checkout -q main; c base new; git tag -am v1 v1");
            repository.run(&format!(
                "echo 1 >base; git stash -q; echo 2 >staged; git add staged; {packing}"
            ));
            let before = repository.snapshot();
            let session = repository.session(script);
            let after = repository.snapshot();
            let (reversal, undo) = repository.undo_with(&session, false);
            assert_eq!(left(&reversal), [""; 0], "{script}; {packing}");
            let differing = |then: &crate::repository::Snapshot| {
                let now = repository.snapshot();
                Vec::from_iter(
                    now.keys()
                        .chain(then.keys())
                        .filter(|it| now.get(*it) != then.get(*it))
                        .cloned(),
                )
            };
            assert!(
                differing(&before).is_empty(),
                "{script}; {packing}: {:?}",
                differing(&before)
            );
            repository.undo(&undo);
            assert!(
                differing(&after).is_empty(),
                "redo of {script}; {packing}: {:?}",
                differing(&after)
            );
        }
    }
}

#[test]
fn a_commit_that_the_owner_built_on_stays() {
    let repository = Repository::new();
    let session = repository.session("c a; echo b >b; git add b");
    repository.run("c owner");
    let reversal = repository.undo(&session);
    assert_eq!(left(&reversal), ["branch main", "a in the index"]);
    assert_eq!(repository.log("main"), "owner,a,base");
    assert_eq!(repository.log("-g main"), "owner,a,base");
    assert_eq!(repository.log("-g HEAD"), "owner,a,base");
    assert_eq!(repository.staged(), "");
}

#[test]
fn force_moves_a_branch_back_and_keeps_the_owners_work() {
    let repository = Repository::new();
    let session = repository.session("c a; git branch topic; git tag v1");
    repository.run("c owner; git branch -f topic; git tag -f v1");
    let (reversal, _) = repository.undo_with(&session, true);
    assert_eq!(left(&reversal), ["branch topic", "tag v1"]);
    assert_eq!(repository.log("main"), "base");
    assert_eq!(repository.log("-g main"), "base,owner,a,base");
    assert_eq!(repository.staged(), "A owner");
}

#[test]
fn only_what_came_after_the_owners_commit_goes() {
    for packing in ["", "git gc -q"] {
        let repository = Repository::new();
        let mut session = repository.session(&format!("c a; {packing}"));
        repository.run(&format!("c owner; {packing}"));
        repository.resume(&mut session, "c b; git rm -q a; git commit -qm gone");
        assert!(left(&repository.undo(&session)).contains(&"branch main"));
        assert_eq!(repository.log("main"), "owner,a,base");
        assert_eq!(repository.log("-g main"), "owner,a,base");
        assert_eq!(repository.staged(), "");
    }
}

#[test]
fn refs_go_back_whoever_packed_them() {
    for (first, second) in [
        ("git gc -q", "true"),
        ("true", "git gc -q"),
        ("git gc -q", "git gc -q"),
    ] {
        let repository = Repository::new();
        let session = repository.session(&format!(
            "c a; git branch topic; git tag -am v1 v1; {first}"
        ));
        repository.run(&format!(
            "git branch mine main~; git tag -am v2 v2 mine; {second}"
        ));
        assert_eq!(left(&repository.undo(&session)), [""; 0]);
        assert_eq!(repository.branches(), "*main,mine");
        assert_eq!(repository.run("git tag"), "v2");
        assert_eq!(repository.log("-g main"), "base");
    }
}

#[test]
fn packing_the_owners_refs_does_not_make_them_the_sessions() {
    for options in ["", "--no-prune"] {
        let repository = Repository::new();
        let mut session = repository.session("git gc -q");
        repository.run("c owner; git tag v1; git branch mine");
        repository.resume(&mut session, &format!("git pack-refs --all {options}"));
        assert_eq!(left(&repository.undo(&session)), [""; 0]);
        assert_eq!(repository.log("main mine v1"), "owner,base");
    }
}

#[test]
fn a_branch_that_someone_has_checked_out_stays() {
    for (script, owner, branches) in [
        ("git branch topic", "git checkout -q topic", "main,*topic"),
        (
            "git branch topic",
            "git worktree add -q ../w topic",
            "*main,topic",
        ),
        (
            "git checkout -qb topic",
            "git worktree add -q ../w main; (cd ../w; c owner); git worktree remove ../w",
            "main,*topic",
        ),
        ("git checkout -qb topic", "c owner", "main,*topic"),
        ("git checkout -qb topic", "git branch -qD main", "*topic"),
        (
            "git checkout -qb topic",
            "git worktree add -q ../w main",
            "main,*topic",
        ),
    ] {
        let repository = Repository::new();
        let session = repository.session(script);
        repository.run(owner);
        assert!(
            left(&repository.undo_with(&session, true).0).contains(&"branch topic"),
            "{owner}"
        );
        assert_eq!(repository.branches(), branches);
        assert_eq!(repository.staged(), "");
    }
}

#[test]
fn a_first_commit_and_a_whole_repository_go() {
    for setup in ["git init -qb main", "true"] {
        let repository = Repository::with(setup);
        let before = repository.snapshot();
        let session =
            repository.session("git init -qb main; c a; git update-ref refs/heads/b HEAD");
        assert_eq!(left(&repository.undo(&session)), [""; 0]);
        assert!(repository.snapshot() == before);
    }
}

#[test]
fn a_branch_does_not_come_back_pruned_or_over_another() {
    for owner in [
        "git reflog expire --expire=now --all; git gc -q --prune=now",
        "git branch old/new",
    ] {
        let repository = Repository::new();
        repository.run("git checkout -qb old; c a; git checkout -q main");
        let session = repository.session("git branch -qD old");
        repository.run(owner);
        assert_eq!(left(&repository.undo(&session)), ["branch old"]);
    }
}

#[test]
fn the_summary_speaks_of_commits_and_says_which_were_pushed() {
    let repository = Repository::new();
    repository.run(
        "git init -q --bare ../server; git remote add origin ../server; git push -q origin main",
    );
    let session = repository.session("c a; git push -q origin main; c b; git checkout -qb topic");
    let (a, b) = (
        repository.run("git rev-parse --short main~"),
        repository.run("git rev-parse --short main"),
    );
    let reversal = repository.undo(&session);
    let commits = format!("2 commits: {a} a (already pushed), {b} b");
    assert_eq!(
        reversal.summary[..3],
        [
            "HEAD goes back to main",
            &format!("main drops {commits}"),
            "deletes the branch topic"
        ]
    );
    assert_eq!(
        reversal.summary.last().unwrap(),
        "2 paths in the index go back"
    );
    assert!(reversal.changes.contains(&format!("main gained {commits}")));
    assert!(reversal.changes.contains(&"new branch topic".into()));
    assert!(reversal.left.is_empty() && reversal.needs_objects);
    assert_eq!(repository.log("origin/main"), "a,base");
}

#[test]
fn an_unfinished_merge_goes_unless_the_owner_has_finished_it() {
    for (owner, log) in [
        ("git status", "base,base"),
        ("git commit -qam merged", "merged,base,base"),
    ] {
        let repository = Repository::new();
        repository.run("git checkout -qb old; c base old; git checkout -q main; c base new");
        let session = repository.session("git merge old || true");
        repository.run(owner);
        repository.undo(&session);
        assert_eq!(repository.log("--first-parent main"), log);
        assert_eq!(repository.staged(), "");
        assert!(!repository.git_folder().join("MERGE_HEAD").exists());
    }
}
