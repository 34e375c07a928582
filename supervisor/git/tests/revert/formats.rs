use crate::repository::{Repository, left};

#[test]
fn every_format_goes_back_around_the_owners_staged_file() {
    for setup in [
        "git init -qb main --object-format=sha256; c base",
        "git init -qb main; git config index.version 4; c base",
        "git init -qb main; git config core.splitIndex true; c base",
        "git init -qb main; mkdir d; c d/x; c base; git sparse-checkout set --sparse-index e",
        "git init -qb main --ref-format=reftable; c base",
    ] {
        let repository = Repository::with(setup);
        let (before, log) = (repository.snapshot(), repository.log("main"));
        repository.undo(&repository.session("c first"));
        assert!(repository.snapshot() == before, "{setup}");
        let session = repository.session("c a; c base new");
        repository.run("touch owner; git add owner");
        let reversal = repository.undo(&session);
        assert!(
            reversal.left.is_empty() && reversal.summary[0].starts_with("main drops 2 commits"),
            "{setup}: {:?} {:?}",
            reversal.left,
            reversal.summary
        );
        assert_eq!(
            (repository.log("main"), repository.staged()),
            (log, "A owner".into()),
            "{setup}"
        );
        assert_eq!(
            repository.snapshot()[std::path::Path::new("index")][7] == 4,
            setup.contains("version 4")
        );
    }
}

#[test]
fn reftables_that_someone_else_has_changed_stay_whole() {
    for owner in ["c owner", "c owner; git gc -q"] {
        let repository = Repository::with("git init -qb main --ref-format=reftable; c base");
        let session = repository.session("c a");
        repository.run(owner);
        let reversal = repository.undo(&session);
        assert!(reversal.writes.is_empty() && !reversal.left.is_empty());
        assert!(!reversal.changes.contains(&"new branch main".into()));
    }
}

#[test]
fn a_linked_worktree_has_its_own_head_and_index() {
    for format in ["files", "reftable"] {
        let repository = Repository::with(&format!(
            "git init -qb main --ref-format={format}; c base; git worktree add -q ../w"
        ));
        let session = repository.session("cd ../w; git checkout -qb topic; c a");
        repository.run("cd ../w; touch owner; git add owner");
        let reversal = repository.undo(&session);
        assert_eq!(
            reversal
                .summary
                .iter()
                .filter(|it| *it == "HEAD of the worktree w goes back to w")
                .count(),
            1
        );
        assert_eq!(
            repository.run("cd ../w; git status -sb"),
            "## w,A  owner,?? a"
        );
    }
}

#[test]
fn a_new_worktree_goes_unless_someone_has_worked_in_it() {
    for (owner, stays) in [
        ("git status", false),
        ("touch b; git add b", true),
        ("c b", true),
    ] {
        let repository = Repository::new();
        let session = repository.session("git worktree add -q ../w");
        repository.run(&format!("cd ../w; {owner}"));
        let reversal = repository.plan(&session, false).unwrap();
        assert_eq!(left(&reversal).contains(&"branch w"), stays);
        for path in ["worktrees/w/HEAD", "worktrees/w/index", "refs/heads/w"] {
            assert_eq!(
                reversal.writes.get(std::path::Path::new(path)) == Some(&None),
                !stays,
                "{owner}: {path}"
            );
        }
    }
}

#[test]
fn a_new_worktree_with_reftables_stays_for_the_owners_staged_file() {
    let repository = Repository::with("git init -qb main --ref-format=reftable; c base");
    let session = repository.session("git worktree add -q ../w");
    assert_eq!(left(&repository.plan(&session, false).unwrap()), [""; 0]);
    repository.run("cd ../w; touch owner; git add owner");
    assert!(left(&repository.undo(&session)).contains(&"branch w"));
    assert_eq!(repository.run("cd ../w; git status -sb"), "## w,A  owner");
}
