use std::path::Path;

use zapbox_git::revert::covers;

use crate::repository::Repository;

#[test]
fn no_program_that_the_repository_names_runs() {
    let repository = Repository::new();
    let session = repository.session("c a");
    repository.run(
        r#"touch b; git add b; mark="$PWD/../mark"
        printf '#!/bin/sh\ntouch "%s"\n' "$PWD/../marker" >"$mark"; chmod +x "$mark"
        for hook in post-index-change reference-transaction; do cp "$mark" .git/hooks/$hook; done
        for key in core.fsmonitor core.pager diff.external gpg.program; do git config $key "$mark"; done"#,
    );
    assert!(!repository.plan(&session, false).unwrap().writes.is_empty());
    let marker = repository.root.path().join("marker");
    assert!(!marker.exists());
    repository.run("git status");
    assert!(marker.exists());
}

#[test]
fn files_that_the_session_damaged_come_back() {
    for file in [
        "index",
        "HEAD",
        "refs/heads/main",
        "packed-refs",
        "logs/HEAD",
    ] {
        for damage in ["printf 'DIRC \\377 x' >", "truncate -s 17 ", ": >", "rm "] {
            let repository = Repository::new();
            repository.run("git tag v1; git pack-refs");
            let before = repository.snapshot();
            repository.undo(&repository.session(&format!("{damage}.git/{file}")));
            assert!(repository.snapshot() == before, "{damage}{file}");
        }
    }
}

#[test]
fn a_link_is_not_followed() {
    let repository = Repository::new();
    let session = repository.session("c a");
    repository.run("mv .git/refs/heads ../heads; ln -s ../../../heads .git/refs/heads");
    assert!(
        repository
            .plan(&session, false)
            .unwrap_err()
            .to_string()
            .contains("link")
    );
}

#[test]
fn only_gits_own_state_is_covered() {
    for path in [
        "HEAD",
        "refs/tags/a/b",
        "logs/HEAD",
        "ORIG_HEAD",
        "COMMIT_EDITMSG",
        "sequencer/todo",
        "worktrees/w/index",
    ] {
        assert!(covers(Path::new(path)), "{path}");
    }
    for path in [
        "",
        "refs",
        "config",
        "hooks/HEAD",
        "modules/m/HEAD",
        "index.lock",
        "refs/../config",
        "/HEAD",
        "worktrees/w/gitdir",
    ] {
        assert!(!covers(Path::new(path)), "{path}");
    }
}

#[test]
fn a_git_in_the_work_tree_is_passed_over() {
    let repository = Repository::new();
    repository
        .run("mkdir bin; echo '#!/bin/sh' >bin/git; chmod +x bin/git; ln -s work/bin ../link");
    let path = format!(
        "{0}/work/bin:{0}/link:work/bin",
        repository.root.path().display()
    );
    let planned = repository.plan_with_path(&Default::default(), false, path.as_ref());
    assert!(planned.unwrap_err().to_string().contains("no git on PATH"));
}
