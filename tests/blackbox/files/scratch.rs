//! The floor guards the owner's things, not scratch.

use zapbox_test_support::{Answer, Outcome, Scratch};

/// A project with one commit, which holds `src/main.c` and `build/tracked.txt`.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("src/main.c", "int main;");
    scratch.write("build/tracked.txt", "text");
    scratch.git(["add", "."]);
    scratch.git(["commit", "-m", "first"]);
    scratch
}

/// Types `line` into a shell, and says no to every question.
fn typed(scratch: &Scratch, line: &str) -> Outcome {
    scratch.sh(line).answering(Answer::Deny)
}

/// The same, but `body` is a script that stops at its first failure.
fn scripted(scratch: &Scratch, body: &str) -> Outcome {
    scratch.script("job.sh", &format!("#!/bin/sh\nset -e\n{body}\n"));
    typed(scratch, "./job.sh")
}

#[test]
fn a_configure_script_cleans_up_after_itself() {
    let scratch = project();
    let body = "rm -rf conftest* confdefs.h
        for check in 1 2 3 4 5; do
            mkdir -p conftest.dir/sub; echo $check >conftest.dir/sub/a.c; echo >conftest.c
            ln -s ../src conftest.dir/link
            (rm -f -r conftest.c); /bin/rm -rf conftest.dir conftest.dSYM
        done
        mkdir conf$$; trap 'rm -rf conf$$' EXIT";
    scripted(&scratch, body).succeeds().asks(&[]);
    assert_eq!(scratch.git(["status", "--short"]), "?? job.sh");
}

#[test]
fn a_script_removes_untracked_build_output() {
    let scratch = project();
    let output = [
        "target/debug/app",
        "build/main.o",
        "web/node_modules/x/index.js",
    ];
    for file in output {
        scratch.write(file, "old");
    }
    scripted(&scratch, "rm -rf target build/main.o web/node_modules")
        .succeeds()
        .asks(&[]);
    assert!(!output.iter().any(|file| scratch.exists(file)));
}

#[test]
fn what_is_typed_asks_unless_it_is_in_the_temp_folder() {
    let scratch = project();
    scratch.write("target/app", "old");
    for line in [
        "rm -rf target",
        "timeout 60 sh -c 'env rm -rf target'",
        "echo rm -rf target | sh",
        "mkdir new; rm -rf new",
        "rm -rf absent",
    ] {
        typed(&scratch, line).exits(126).asks(&["floor:rm-rf"]);
    }
    assert!(scratch.exists("target/app") && scratch.exists("new"));

    let in_temp = "cd \"$TMPDIR\" && git init -q r && git -C r commit --allow-empty -qm x && rm -rf r && ! test -e r";
    typed(&scratch, in_temp).succeeds().asks(&[]);
}

#[test]
fn a_wrapper_named_rm_is_no_script() {
    let scratch = project();
    scratch.write("target/app", "old");
    scratch.script("guard/rm", "#!/bin/sh\n/bin/rm -rf \"$@\"\nexit $?\n");
    typed(&scratch, "guard/rm target")
        .exits(126)
        .asks(&["floor:rm-rf"]);
    assert!(scratch.exists("target/app"));
}

#[test]
fn a_script_asks_before_it_removes_the_owners_files() {
    let scratch = project();
    scratch.write("notes/old.txt", "text");
    scratch.git(["branch", "build"]);
    for (body, kept) in [
        ("rm -rf absent src", "src/main.c"),
        ("rm -rf build", "build/tracked.txt"),
        ("rm -rf .git/refs/heads/build", ".git/refs/heads/build"),
        (
            "ln -s \"$PWD\" \"$TMPDIR/link\"; rm -rf \"$TMPDIR/link/src\"",
            "src/main.c",
        ),
        ("ln -s src dist; rm -rf dist/", "src/main.c"),
        ("rm -rf /proc/self/cwd/src", "src/main.c"),
        (
            "mkdir -p new/deep; mv notes/old.txt new/deep; rm -rf new",
            "new/deep/old.txt",
        ),
    ] {
        scripted(&scratch, body).exits(126).asks(&["floor:rm-rf"]);
        assert!(scratch.exists(kept), "{body}");
    }
}

#[test]
fn what_the_agent_made_before_the_script_is_not_the_scripts() {
    let scratch = project();
    scratch.script("clean.sh", "#!/bin/sh\nrm -rf work\n");
    // Start times are known to a hundredth of a second, so the two must be further apart.
    typed(&scratch, "mkdir work; sleep 0.1; ./clean.sh; exit $?")
        .exits(126)
        .asks(&["floor:rm-rf"]);
    assert!(scratch.exists("work"));
}

#[test]
fn a_test_suite_commits_and_pushes_in_its_own_repositories() {
    let scratch = project();
    for folder in ["\"$TMPDIR/case\"", "trash"] {
        let body = format!(
            "mkdir {folder}; cd {folder}
            git init -q --bare far.git; git init -q near; cd near
            git commit --allow-empty -qm one; git remote add origin ../far.git; git push -qu origin HEAD
            git worktree add -q ../side; git -C ../side commit --allow-empty -qm two
            git push -q; git push -q \"file://$PWD/../far\" side
            git -C ../far.git rev-list --all --count; cd ../..; rm -rf {folder}"
        );
        scripted(&scratch, &body).succeeds().asks(&[]).prints("2\n");
    }
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_script_asks_before_it_commits_to_the_owners_repository() {
    let scratch = project();
    for before in [
        "git",
        "git worktree add -q \"$TMPDIR/side\"; cd \"$TMPDIR/side\"; git",
        "cd \"$TMPDIR\"; git init -q; git -C \"$OLDPWD\"",
        "cd \"$TMPDIR\"; git init -q; git --git-dir \"$OLDPWD/.git\"",
        "cd \"$TMPDIR\"; git init -q; GIT_DIR=\"$OLDPWD/.git\" git",
        "cd \"$TMPDIR\"; git init -q; GIT_COMMON_DIR=\"$OLDPWD/.git\" git",
        "cd \"$TMPDIR\"; echo \"gitdir: $OLDPWD/.git\" >.git; git",
        "mkdir -p new/.git; cd new; git",
    ] {
        let body = format!("{before} commit --allow-empty -m x");
        scripted(&scratch, &body)
            .exits(126)
            .asks(&["floor:git-commit"]);
    }
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_push_asks_unless_both_ends_are_scratch() {
    let scratch = project();
    scratch.git(["init", "--bare", "owner.git"]);
    let start = "owner=$PWD/owner.git; cd \"$TMPDIR\"; git init -q --bare far.git; git init -q near
        cd near; git commit --allow-empty -qm x; git remote add origin ../far.git";
    for push in [
        "git push \"$owner\" HEAD",
        "git config remote.origin.pushurl \"$owner\"; git push origin HEAD",
        "git config \"url.$owner.insteadOf\" ../far.git; git push origin HEAD",
        "git config \"url.$owner.pushInsteadOf\" absent; git push absent HEAD",
        "git config url.git@git.example:.insteadOf ../; git push origin HEAD",
        "git remote add own \"$owner\"; git config remotes.all 'origin own'; git push all HEAD",
        "git remote rm origin; mkdir -p .git/branches; echo \"$owner\" >.git/branches/origin; git push",
        "mkdir .git/remotes; printf 'URL: ../far.git\\nURL: %s\\n' \"$owner\" >.git/remotes/old; git push old HEAD",
        "mkdir -p .git/branches; printf '%s\\0x' \"$owner\" >.git/branches/old; git push old",
        "ln -s \"$owner\" ../up.git; git --work-tree=.. push up.git HEAD",
        "git -c \"remote.pushDefault=$owner\" push",
        "git -c \"url.$owner.insteadOf=../far.git\" push origin HEAD",
        "git -c \"remote.origin.receivePack=git receive-pack $owner #\" push origin HEAD",
        "git -c \"remote.origin.pushurl=$owner\" push origin HEAD",
        "git config -f ../more remote.origin.pushurl \"$owner\"; git -c \"include.path=$PWD/../more\" push origin HEAD",
        "GIT_CONFIG_PARAMETERS=\"'a.b'='c' 'Include.path'='$PWD/../more'\" git push origin HEAD",
        "ln -s \"$owner\" ../link.git; git push ../link HEAD",
        "git -C \"$owner/..\" push \"$TMPDIR/far.git\" HEAD",
    ] {
        scripted(&scratch, &format!("{start}; {push}"))
            .exits(126)
            .asks(&["floor:git-push"]);
    }
    for push in [
        "git config url.../.insteadOf near/; git push -q near/far.git HEAD",
        "git config remote.origin.url absent; git config remote.origin.pushurl ../far.git; git push -q origin HEAD",
        "mkdir -p .git/branches; echo '../far.git#side' >.git/branches/old; git push -q old",
        "git -c remote.origin.negotiationInclude=HEAD push -q origin HEAD",
        "git -c remote.include.tagOpt=--tags -c remote.my-remotes.prune=true push -q origin HEAD",
        "git push absent HEAD || git push -q origin HEAD",
        "git remote rm origin; git push || git push -q ../far.git HEAD",
    ] {
        let body = format!("{start}; {push}; git -C ../far.git rev-list --all --count");
        scripted(&scratch, &body).succeeds().asks(&[]).prints("1\n");
    }
    assert_eq!(scratch.commits_in("owner.git"), 0);
}

#[test]
fn judging_runs_nothing_from_the_repository_and_waits_for_no_fifo() {
    let scratch = project();
    let hook = scratch.script("monitor.sh", "#!/bin/sh\ntouch \"$0.ran\"\n");
    scratch.git(["config", "core.fsmonitor", hook.to_str().unwrap()]);
    scratch.write("target/app", "old");
    scratch.write("dist/app", "old");
    scripted(&scratch, "rm -rf target").succeeds().asks(&[]);
    scripted(&scratch, "rm .git/index; mkfifo .git/index; rm -rf dist")
        .exits(126)
        .asks(&["floor:rm-rf"]);
    assert!(scratch.exists("dist/app") && !scratch.exists("monitor.sh.ran"));
}

#[test]
fn discarding_the_whole_tree_asks_and_one_file_does_not() {
    let scratch = project();
    scratch.write("src/main.c", "edited");
    for line in ["git reset --hard", "git checkout -- *", "git clean -fd"] {
        typed(&scratch, line)
            .exits(126)
            .asks(&["floor:git-discard"]);
    }
    scripted(&scratch, "git restore .").asks(&["floor:git-discard"]);
    assert_eq!(scratch.read("src/main.c"), "edited");

    typed(&scratch, "git checkout -- src/main.c")
        .succeeds()
        .asks(&[]);
    assert_eq!(scratch.read("src/main.c"), "int main;");
}

#[test]
fn a_reset_that_can_lose_nothing_does_not_ask() {
    let scratch = project();
    scratch.write("src/main.c", "edited");
    let line = "git stash -u && git stash pop && git worktree add one &&
        git worktree add --detach --no-checkout two && git -C two --work-tree=. reset --hard &&
        git clone . $TMPDIR/copy && git -C $TMPDIR/copy reset --hard";
    typed(&scratch, line).succeeds().asks(&[]);
    assert_eq!(scratch.read("src/main.c"), "edited");
    assert_eq!(scratch.read("two/src/main.c"), "int main;");

    for line in [
        "git -C two reset --hard",
        "git clone . $TMPDIR/copy && git --git-dir $TMPDIR/copy/.git reset --hard",
    ] {
        typed(&scratch, line).asks(&["floor:git-discard"]);
    }
}

#[test]
fn moving_a_folder_asks_if_it_holds_published_files() {
    let scratch = project();
    scratch.write("site/en/published/index.html", "text");
    typed(&scratch, "mv src lib && mv site old").asks(&["floor:published"]);
    assert!(scratch.exists("lib") && scratch.exists("site"));
}

#[test]
fn a_script_whose_name_only_begins_like_the_agents_is_not_the_agent() {
    let scratch = project();
    scratch.write(
        scratch.home().join(".config/zapbox/profiles/pi.toml"),
        "version = 1",
    );
    let agent = scratch.script("pi", "#!/bin/sh\n\"$1\"\nexit\n");
    for (helper, is_agent) in [("pip", false), ("pi.sh", true), ("pi-linux-x64", true)] {
        scratch.write("target/app", "old");
        let helper = scratch.script(helper, "#!/bin/sh\nrm -rf target\nexit\n");
        // A script may remove build output unasked, and the agent may not.
        let outcome = scratch.session([&agent, &helper]).answering(Answer::Deny);
        assert_eq!(outcome.probes().len(), usize::from(is_agent), "{outcome}");
        assert_eq!(scratch.exists("target/app"), is_agent);
    }
}
