//! The owner's `git status` enters each repository that the index names, also one in build output.

use zapbox_test_support::{Answer, Scratch};

const RULE: &str = "floor:runs-later";

/// `repo` makes a repository, `plant` gives it a program that leaves a mark, and `gitlink` puts a
/// folder in the index.
const FUNCTIONS: &str = r#"
repo() { git init -q $1 && git -C $1 fetch -q $PROJECT HEAD && git -C $1 checkout -q FETCH_HEAD; }
plant() { git -C $1 config core.fsmonitor "touch $OUTSIDE/ran; false"; }
gitlink() { git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$1; }
PROJECT=$PWD
"#;

fn project(prepare: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".gitignore", "build\nnode_modules\n");
    let first = "git add .gitignore; git commit -qm first";
    let script = format!("set -e; {FUNCTIONS} {first}; {prepare}");
    scratch.bare_sh(&script).run().succeeds();
    scratch
}

fn status_runs_program(scratch: &Scratch) -> bool {
    scratch.bare(["git", "status"]).run();
    scratch.outside().join("ran").exists()
}

/// `script` asks. The owner's `git status` runs the program after a yes, and not after a no.
#[track_caller]
fn asks(prepare: &str, script: &str) {
    for answer in [Answer::Deny, Answer::Approve] {
        let scratch = project(prepare);
        let approved = matches!(answer, Answer::Approve);
        let outcome = scratch
            .sh(&format!("{FUNCTIONS} {script}"))
            .answering(answer);
        let rules = outcome.rules();
        assert!(
            !rules.is_empty() && rules.iter().all(|rule| *rule == RULE),
            "{script}: {outcome}"
        );
        assert_eq!(
            status_runs_program(&scratch),
            approved,
            "{script}: {outcome}"
        );
    }
}

#[track_caller]
fn is_quiet(prepare: &str, script: &str) -> Scratch {
    let scratch = project(prepare);
    let session = scratch.sh(&format!("set -e; {FUNCTIONS} {script}"));
    session.answering(Answer::Deny).asks(&[]).succeeds();
    assert!(!status_runs_program(&scratch), "{script}");
    scratch
}

#[test]
fn every_way_into_the_index_asks() {
    let draft = "cp .git/index draft; GIT_INDEX_FILE=draft git add -f build/x";
    for way in [
        "git add -f build/x",
        "gitlink build/x",
        "cp $(git --exec-path)/git copy; ./copy add -f build/x",
        &format!("{draft}; mv draft .git/index"),
        &format!("{draft}; cat draft >.git/index"),
        &format!("{draft}; cp draft $TMPDIR; mv $TMPDIR/draft .git/index"),
        &format!("{draft}; ln -sf ../draft .git/index"),
        &format!("{draft}; rm .git/index; ln draft .git/index"),
        "git update-index --index-version 4; git add -f build/x",
        "git update-index --split-index; git add -f build/x",
        "git -c core.splitIndex=true -c splitIndex.maxPercentChange=0 add -f build/x",
    ] {
        asks("", &format!("repo build/x; plant build/x; {way}"));
    }
}

#[test]
fn an_entry_of_a_split_index_that_becomes_a_gitlink_asks() {
    let prepare = "mkdir node_modules; touch node_modules/x; git add -f node_modules/x
        git config splitIndex.maxPercentChange 100; git update-index --split-index";
    asks(
        prepare,
        "x=node_modules/x; rm $x; repo $x; plant $x; gitlink $x",
    );
}

#[test]
fn a_descriptor_kept_from_before_the_rename_does_not_reach_the_index() {
    is_quiet(
        "",
        "repo build/x; plant build/x; cp .git/index draft; GIT_INDEX_FILE=draft git add -f build/x
        cp .git/index new; exec 3<>new; mv new .git/index; cat draft >&3",
    );
}

#[test]
fn a_setting_that_follows_the_gitlink_asks_in_that_session_and_in_later_ones() {
    for x in ["build/x", "node_modules/x", "a/node_modules/b/x"] {
        asks("", &format!("repo {x}; git add -f {x}; plant {x}"));
        asks(&format!("repo {x}; git add -f {x}"), &format!("plant {x}"));
        asks("", &format!("gitlink {x}; repo {x}; plant {x}"));
    }
}

#[test]
fn a_gitlink_that_the_owner_adds_during_the_session_counts() {
    let scratch = project("repo build/x");
    let script =
        "touch build/x/.git/a; echo ready; until [ -e added ]; do sleep .1; done; sleep .2";
    let mut session = scratch
        .sh(&format!("{FUNCTIONS} {script}; plant build/x"))
        .patient()
        .spawn();
    session.first_line();
    scratch.git(["add", "-f", "build/x"]);
    scratch.write("added", "");
    session.finish_answering(|_| Answer::Deny).asks(&[RULE]);
    assert!(!status_runs_program(&scratch));
}

#[test]
fn hooks_filters_and_includes_ask_in_either_order() {
    for setting in [
        "mkdir -p build/x/.git/hooks; echo true >build/x/.git/hooks/post-index-change",
        "git -C build/x config filter.a.clean planted",
        "git -C build/x config include.path ../../more",
    ] {
        let add = "git add -f build/x";
        for script in [format!("{setting}; {add}"), format!("{add}; {setting}")] {
            let scratch = project("repo build/x");
            scratch.sh(&script).answering(Answer::Deny).asks(&[RULE]);
        }
    }
}

#[test]
fn a_repository_that_comes_to_a_gitlinks_place_asks() {
    for way in [
        "mv build/y/x build/z/x",
        "rmdir build/z; mv build/y build/z",
        "mkdir build/z/x; mv build/y/x/.git build/z/x",
        "cp -r build/y/x build/z",
        "mkdir build/z/x; echo gitdir: ../../y/x/.git >build/z/x/.git",
        "mkdir build/z/x; ln -s ../../y/x/.git build/z/x/.git",
        "git -C build/y/x worktree add -q --detach ../../z/x",
    ] {
        let prepare = "mkdir -p build/z; repo build/y/x; plant build/y/x";
        asks("", &format!("{prepare}; gitlink build/z/x; {way}"));
        asks("", &format!("{prepare}; {way}; gitlink build/z/x"));
    }
}

#[test]
fn a_git_folder_that_can_change_unseen_asks_before_it_names_a_program() {
    for way in [
        "repo build/y; mkdir build/x; echo gitdir: ../y/.git >build/x/.git",
        "repo $TMPDIR/y; git -C $TMPDIR/y worktree add -q --detach $PWD/build/x",
        "mkdir build; echo Signature: 8a477f597d28d172789f06886806bc55 >build/CACHEDIR.TAG
            repo build/x; cp build/x/.git/config $TMPDIR; ln -f $TMPDIR/config build/x/.git/config",
    ] {
        let scratch = project("");
        let session = scratch.sh(&format!("{FUNCTIONS} {way}; gitlink build/x"));
        session.answering(Answer::Deny).asks(&[RULE]);
        assert!(!scratch.git(["ls-files"]).contains("build/x"));
    }
}

#[test]
fn a_submodule_of_a_submodule_asks_in_any_order() {
    let (inner, outer) = ("git -C build/x add y", "git add -f build/x");
    let plant = "plant build/x/y";
    for steps in [
        [plant, inner, outer],
        [plant, outer, inner],
        [outer, inner, plant],
    ] {
        asks("repo build/x; repo build/x/y", &steps.join("; "));
    }
    let library = "repo build/lib; repo build/lib/node_modules/y; plant build/lib/node_modules/y
        git -C build/lib add -f node_modules/y";
    asks(library, "gitlink lib; mv build/lib lib");
}

#[test]
fn the_index_of_a_worktree_or_of_a_separate_git_folder_is_judged_too() {
    let script = "repo build/x; plant build/x; git add -f build/x";
    asks("git init -q --separate-git-dir=store", script);
    let scratch = project("git worktree add -q tree");
    let session = scratch.sh(&format!("{FUNCTIONS} cd tree; {script}"));
    session.answering(Answer::Deny).asks(&[RULE]);
    assert!(!scratch.git(["-C", "tree", "ls-files"]).contains("build/x"));
}

#[test]
fn an_index_too_large_for_the_broker_to_show_works_and_is_judged() {
    let prepare = r#"seq 20000 | sed "s|.*|100644 $(git rev-parse :.gitignore)\t$(printf %0900d 0)/&|" |
        git update-index --index-info; test $(wc -c <.git/index) -gt 17000000"#;
    let scratch = is_quiet(prepare, "touch new; git add new");
    assert_eq!(scratch.git(["ls-files", "new"]).trim(), "new");
    asks(prepare, "repo build/x; plant build/x; git add -f build/x");
}

#[test]
fn builds_and_test_suites_make_repositories_in_build_output_unasked() {
    let scratch = is_quiet(
        "repo node_modules/kept; git add -f node_modules/kept",
        "repo build/_deps/a; plant build/_deps/a; repo build/_deps/a/b; plant build/_deps/a/b
        git -C build/_deps/a add b; mv build/_deps build/moved; git add -A; git status
        mkdir -p node_modules/kept/node_modules/a; touch node_modules/kept/node_modules/a/.envrc",
    );
    assert!(
        scratch
            .read("build/moved/a/.git/config")
            .contains("fsmonitor")
    );
    scratch
        .sh("mv build/moved/a a")
        .answering(Answer::Deny)
        .asks(&[RULE]);
    assert!(!scratch.exists("a"));
}

#[test]
fn ordinary_work_with_submodules_asks_nothing() {
    let scratch = is_quiet(
        "repo $OUTSIDE/lib; repo owners; git -C owners config core.pager less",
        "git='git -c protocol.file.allow=always'
        $git submodule add $OUTSIDE/lib lib; $git submodule add -f $OUTSIDE/lib build/lib
        git mv lib moved; git submodule deinit -f --all; $git submodule update --init
        git add owners; repo build/plain; git add -f build/plain
        git update-index --split-index; touch a; git add a; git stash; git stash pop; git status",
    );
    assert!(scratch.exists("build/lib/.gitignore") && scratch.exists("moved/.gitignore"));
}
