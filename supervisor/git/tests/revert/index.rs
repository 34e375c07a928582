use crate::repository::{Repository, left};

#[test]
fn a_commit_goes_cleanly_after_the_owners_status() {
    let repository = Repository::new();
    let session = repository.session("c base new; c a");
    repository.run("touch -d 2001-01-01 base; git status");
    assert_eq!(left(&repository.undo(&session)), [""; 0]);
    assert_eq!(
        repository.run("rm a; echo base >base; git status --porcelain"),
        ""
    );
    assert_eq!(repository.log("-g HEAD"), "base");
}

#[test]
fn a_session_that_only_looked_leaves_nothing_to_undo() {
    let repository = Repository::new();
    let session = repository.session("touch -d 2001-01-01 base; git status");
    repository.run("c base new");
    let reversal = repository.undo(&session);
    assert!(reversal.writes.is_empty() && reversal.left.is_empty() && reversal.changes.is_empty());
}

#[test]
fn the_owners_entries_stay_and_come_back() {
    let repository = Repository::new();
    repository.run("echo 1 >base; echo 1 >earlier; git add .");
    let session = repository.session("git reset -q; touch a b; git add a b");
    repository.run("echo 2 >b; touch later; git add b later");
    assert_eq!(
        left(&repository.undo_with(&session, true).0),
        ["b in the index"]
    );
    assert_eq!(repository.staged(), "A b,M base,A earlier,A later");
}

#[test]
fn what_the_owner_has_committed_is_not_staged_as_a_revert() {
    for script in ["git add a", "echo 1 >base; git add base", "git rm -q base"] {
        let repository = Repository::new();
        let mut session = repository.session(&format!("touch a; {script}"));
        repository.run("git commit -qm owner");
        repository.resume(&mut session, "c later");
        assert_eq!(repository.undo(&session).left.len(), 1);
        assert_eq!(
            (repository.log("main"), repository.staged()),
            ("owner,base".into(), "".into())
        );
    }
}

#[test]
fn flags_and_modes_go_back() {
    let repository = Repository::new();
    repository
        .run("c a; c b; touch planned; git add -N planned; git update-index --skip-worktree a");
    let entries = || repository.run("git ls-files -st; git diff --name-status");
    let before = entries();
    let session = repository.session("git add planned; git update-index --no-skip-worktree a; git update-index --skip-worktree b; git update-index --chmod=+x base");
    repository.run("touch -d 2001-01-01 a; git status");
    assert_eq!(
        repository.undo(&session).summary,
        ["4 paths in the index go back"]
    );
    assert_eq!(entries(), before);
}

#[test]
fn a_file_does_not_come_back_over_the_owners_folder() {
    let repository = Repository::new();
    let session = repository.session("git rm -q base");
    repository.run("mkdir base; touch base/a; git add base");
    assert_eq!(left(&repository.undo(&session)), ["base in the index"]);
}

#[test]
fn a_commit_that_leaves_the_index_as_it_was_is_noticed() {
    let repository = Repository::new();
    repository.run("git checkout -qb old; c a; git checkout -q main");
    let session = repository.session("git read-tree old");
    repository.run("git update-ref HEAD $(git commit-tree -p HEAD -m owner $(git write-tree))");
    assert_eq!(left(&repository.undo(&session)), ["a in the index"]);
    assert_eq!(repository.staged(), "");
}
