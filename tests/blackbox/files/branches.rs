//! A branch that moves to a new commit asks as `git commit` does, whatever moves it.

use zapbox_test_support::{Answer, Outcome, Scratch};

const RULE: &str = "floor:git-commit";

/// `new` makes a commit that no branch has, and `$COPY` is git by another name.
const FUNCTIONS: &str = r#"
new() { git commit-tree -p HEAD -m "new $1" HEAD^{tree}; }
save() { echo $1 >$1; git add $1; git commit -qm $1; }
COPY=$OUTSIDE/copy
"#;

/// Branch `main` has three commits, and `side` leaves it after the first.
fn project(init: &str, prepare: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = format!(
        "set -e; {FUNCTIONS} cp $(git --exec-path)/git $COPY; rm -r .git; git init -q -b main {init}
        save a; git switch -qc side; save s; git switch -q main; save b; save c; {prepare}"
    );
    scratch.bare_sh(&script).run().succeeds();
    scratch
}

/// Where every branch and every HEAD stands.
fn branches(scratch: &Scratch) -> String {
    let list = "git worktree list --porcelain; git for-each-ref refs/heads";
    scratch.bare_sh(list).run().stdout
}

/// How many commits lead to HEAD.
fn length(scratch: &Scratch, repository: &str) -> usize {
    scratch
        .git(["-C", repository, "rev-list", "HEAD"])
        .lines()
        .count()
}

/// `script` asks once. After a no nothing has moved, and after a yes something has.
#[track_caller]
fn asks_in(init: &str, prepare: &str, script: &str) {
    for answer in [Answer::Deny, Answer::Approve] {
        let scratch = project(init, prepare);
        let (before, approved) = (branches(&scratch), matches!(answer, Answer::Approve));
        let outcome = scratch
            .sh(&format!("{FUNCTIONS} {script}"))
            .answering(answer);
        outcome.asks(&[RULE]);
        assert_eq!(branches(&scratch) != before, approved, "{outcome}");
    }
}

#[track_caller]
fn asks(prepare: &str, script: &str) {
    asks_in("", prepare, script);
}

#[track_caller]
fn is_quiet(init: &str, prepare: &str, script: &str) -> Scratch {
    let scratch = project(init, prepare);
    let session = scratch.sh(&format!("set -e; {FUNCTIONS} {script}"));
    session.answering(Answer::Deny).asks(&[]).succeeds();
    scratch.git(["fsck"]);
    scratch
}

#[test]
fn a_renamed_git_asks_in_every_format_of_repository() {
    for init in ["", "--ref-format=reftable", "--object-format=sha256"] {
        asks_in(init, "", "$COPY commit -q --allow-empty -m x");
        asks_in(init, "git gc -q", "$COPY commit -q --amend -m x");
        asks_in(
            init,
            "git switch -q --detach",
            "$COPY commit -q --allow-empty -m x",
        );
        asks_in(
            init,
            "git worktree add -q tree",
            "$COPY -C tree commit -q --allow-empty -m x",
        );
    }
}

#[test]
fn the_question_names_the_branch_and_the_commit() {
    let scratch = project("", "new >id");
    let outcome = scratch
        .sh("git update-ref HEAD $(cat id)")
        .answering(Answer::Deny);
    let id = scratch.read("id");
    outcome
        .fails()
        .says(&format!("puts the new commit {id:.12} on branch main"));
}

#[test]
fn a_commit_made_by_plumbing_asks_when_a_branch_takes_it() {
    for way in [
        "git update-ref refs/heads/main $(new)",
        "git branch -f side $(new)",
        "git branch other $(new)",
        "git reset -q --soft $(new)",
        "git merge -q --ff-only $(new)",
        "git merge -q --no-ff -m x $(new)",
        "git checkout -q --detach $(new)",
        "git tag t $(new); git branch -f side t",
        "git update-ref refs/own/x $(new); git symbolic-ref refs/heads/side refs/own/x",
        "id=$(new); git gc -q; git branch -f side $id",
        "echo x >a; git stash -q; git branch -f side stash",
    ] {
        asks("", way);
    }
}

#[test]
fn a_program_that_writes_its_own_pack_asks() {
    let stream = "commit refs/heads/main\ncommitter a <a@b> 1 +0000\ndata 0\nfrom main^0\n";
    asks(
        "",
        &format!("echo '{stream}' | git -c fastimport.unpackLimit=0 fast-import --quiet"),
    );
}

#[test]
fn a_plain_write_asks() {
    for prepare in ["new >id", "git pack-refs --all; new >id"] {
        asks(prepare, "cat id >.git/refs/heads/main");
        asks(prepare, "cp id draft; mv draft .git/refs/heads/main");
        asks(prepare, "cat id >.git/HEAD");
        asks(prepare, "ln id .git/refs/heads/other");
    }
    let replace = "sed -i s/$(git rev-parse side)/$(new)/";
    asks("", &format!("{replace} .git/refs/heads/side"));
    asks(
        "git pack-refs --all",
        &format!("{replace} .git/packed-refs"),
    );
    asks(
        "git pack-refs --all",
        "echo $(new) refs/heads/z >>.git/packed-refs",
    );
    asks(
        "",
        "mkdir draft; new >draft/x; mv draft .git/refs/heads/folder",
    );
}

#[test]
fn a_refused_commit_is_still_new_in_a_later_session() {
    let scratch = project("", "new >id");
    for _ in 0..2 {
        let session = scratch.sh("git reset -q --soft $(cat id)");
        session.answering(Answer::Deny).asks(&[RULE]).fails();
    }
    assert_eq!(length(&scratch, "."), 3);
}

#[test]
fn each_commit_is_one_question_with_its_hooks() {
    let scratch = project("", "");
    let hook = format!("#!/bin/sh\n{FUNCTIONS} git branch -f side $(new)\n");
    scratch.script(".git/hooks/post-commit", &hook);
    let commit = scratch.sh("git commit -q --allow-empty -m x");
    commit.answering(Answer::Approve).asks(&[RULE]).succeeds();
    assert_eq!(
        scratch.git(["rev-parse", "side^"]),
        scratch.git(["rev-parse", "main"])
    );

    let scratch = project("", "");
    let twice = scratch.sh("for m in x y; do $OUTSIDE/copy commit -q --allow-empty -m $m; done");
    twice.answering(Answer::Approve).asks(&[RULE, RULE]);
    assert_eq!(length(&scratch, "."), 5);
}

/// Allows the first question's rule for the session, and approves and returns the later ones.
fn allowing_once(scratch: &Scratch, script: &str) -> Outcome {
    let mut session = scratch.sh(script).patient().spawn();
    let allow = ["approve", &session.probe().id, "--for", "session"];
    scratch.zapbox(allow).run().succeeds();
    session.finish_answering(|_| Answer::Approve)
}

#[test]
fn an_allowance_covers_commits_by_name_and_by_effect_in_its_repository() {
    let scratch = project("", "git worktree add -q tree; git clone -q . other");
    let commit = |git: &str| format!("{git} commit -q --allow-empty -m x; ");
    let (named, renamed) = (commit("git"), commit("$OUTSIDE/copy"));
    for script in [
        format!("{named}{renamed}"),
        format!("{renamed}{named}"),
        format!("cd tree; {named}{renamed}"),
    ] {
        allowing_once(&scratch, &script).asks(&[]).succeeds();
    }
    allowing_once(&scratch, &format!("{renamed} cd other; {renamed}")).asks(&[RULE]);
    let approved = scratch.sh(&renamed).options(["--approve", RULE]);
    approved.answering(Answer::Deny).asks(&[]).succeeds();
    assert_eq!(length(&scratch, "."), 9);
}

#[test]
fn work_with_existing_commits_asks_nothing() {
    let script = "git branch x HEAD~1; git switch -q x; git switch -qc y side; git checkout -q main~2
        git switch -q main; git reset -q --keep HEAD~2; git merge -q --ff-only main@{1}
        git branch -m side moved; id=$(git rev-parse moved); git branch -qD moved y; git branch side $id
        git update-ref refs/heads/z main~1; $COPY branch w side; $COPY switch -q w; $COPY switch -q main
        echo x >a; git stash -q; git stash pop -q; git tag kept $(git stash create); git restore a
        git notes add -m x; git worktree add -q --detach tree side; git tag -am v v1; git checkout -q v1
        git bisect start main main~2; git bisect reset; git pack-refs --all; $COPY gc -q; git branch v main~2";
    for init in ["", "--ref-format=reftable", "--object-format=sha256"] {
        is_quiet(init, "", script);
        is_quiet(init, "git gc -q", script);
    }
    is_quiet(
        "",
        "git reset -q --hard HEAD~2",
        "git reset -q --keep HEAD@{1}",
    );
    is_quiet(
        "",
        "git tag old $(new)",
        "git switch -qc x old; git rev-parse main~1 >.git/refs/heads/y",
    );
}

#[test]
fn commits_that_the_machines_git_combines_ask_nothing() {
    let script = "git switch -qc x side; git rebase -q main; git rebase -q --apply --onto main~1 main
        git switch -q main; git cherry-pick side; git revert --no-edit HEAD; git merge -q --no-edit x
        git format-patch -1 --stdout main~3 >$TMPDIR/patch; git switch -q side; git am -q $TMPDIR/patch";
    for init in ["", "--ref-format=reftable"] {
        assert_eq!(length(&is_quiet(init, "", script), "."), 3);
    }
}

#[test]
fn fetching_cloning_and_copying_ask_nothing() {
    let scratch = is_quiet(
        "",
        "git clone -q . $OUTSIDE/up; git remote add up $OUTSIDE/up; cd $OUTSIDE/up; save d; save e
        git switch -qc far; save f; git switch -qc farther; save g",
        "git fetch -q up far:far; git pull -q --ff-only up main; $COPY fetch -q up; git branch x up/farther
        git clone -q . one; git -C one checkout -q HEAD~1; $COPY clone -q --bare . two
        git clone -q --shared . three; git -C three checkout -q HEAD~2; cp -r one four; mv four five",
    );
    assert_eq!(length(&scratch, "."), 5);
    assert_eq!(length(&scratch, "five"), 4);
}

#[test]
fn scratch_repositories_ask_nothing_and_the_owners_nested_one_does() {
    let scratch = project("", "git clone -q . owners");
    let commit = "$OUTSIDE/copy commit -q --allow-empty -m x";
    let suite = format!("#!/bin/sh -e\ngit init -q $1; cd $1; {commit}\n");
    scratch.script("suite", &suite);
    let script =
        format!("./suite made && ./suite build/x && git init -q $TMPDIR && cd $TMPDIR && {commit}");
    scratch
        .sh(&script)
        .answering(Answer::Deny)
        .asks(&[])
        .succeeds();
    assert_eq!(length(&scratch, "made"), 1);
    scratch
        .sh("./suite owners")
        .answering(Answer::Deny)
        .asks(&[RULE]);
    assert_eq!(length(&scratch, "owners"), 3);
}
