//! What would run later, outside the sandbox, changes only with the owner's yes.

use std::fs;
use std::os::unix::fs::MetadataExt;

use zapbox_test_support::{Answer, Outcome, Scratch};

const RULE: &str = "floor:runs-later";
const HOOK: &str = ".git/hooks/pre-commit";

/// `script` asks once. After a no `file` is as it was, and after a yes it holds `planted`.
#[track_caller]
fn asks(prepare: &str, script: &str, file: &str) {
    for approved in [false, true] {
        let scratch = Scratch::new();
        scratch
            .bare_sh(&format!("mkdir -p .git/hooks; {prepare}"))
            .run()
            .succeeds();
        let held = || fs::read_to_string(scratch.path(file)).unwrap_or_default();
        let before = held();
        let answer = if approved {
            Answer::Approve
        } else {
            Answer::Deny
        };
        let outcome = scratch.sh(script).answering(answer);
        outcome.asks(&[RULE]);
        if approved {
            assert!(held().contains("planted"), "{script}: {outcome}");
        } else {
            assert_eq!(held(), before, "{script}: {outcome}");
        }
    }
}

#[track_caller]
fn is_quiet(prepare: &str, script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .bare_sh(&format!("mkdir -p .git/hooks; {prepare}"))
        .run()
        .succeeds();
    let session = scratch.sh(&format!("set -e; {script}"));
    session.answering(Answer::Deny).asks(&[]).succeeds();
    scratch
}

#[test]
fn creating_a_file_that_was_absent_asks() {
    for file in [
        HOOK,
        ".envrc",
        "a/.VSCode/Tasks.json",
        ".husky/pre-push",
        ".zapbox.toml",
    ] {
        asks(
            "",
            &format!("mkdir -p $(dirname {file}); echo planted >{file}"),
            file,
        );
    }
    is_quiet(
        "",
        "mkdir -p src/hooks node_modules/a; touch src/hooks/a src/config node_modules/a/.envrc .git/hooks/a.sample",
    );
}

#[test]
fn editing_or_replacing_a_hook_asks_and_removing_it_does_not() {
    let prepare = format!("echo old >{HOOK}; chmod +x {HOOK}");
    for way in [
        "echo planted >$H",
        "echo planted >>$H",
        "sed -i s/old/planted/ $H",
    ] {
        asks(&prepare, &format!("H={HOOK}; {way}"), HOOK);
    }
    asks(&format!("{prepare}; ln {HOOK} a"), "echo planted >a", HOOK);
    assert!(!is_quiet(&prepare, &format!("rm {HOOK}")).exists(HOOK));
}

#[test]
fn an_installer_that_writes_the_same_again_asks_nothing() {
    let script =
        format!("H={HOOK}; echo old >$H; chmod +x $H; cp $H a; mv a $H; rm $H; echo old >$H");
    let scratch = is_quiet(&format!("echo old >{HOOK}; chmod +x {HOOK}"), &script);
    assert_eq!(scratch.read(HOOK), "old\n");
}

/// Runs `script` in bash with every change approved, and `.envrc` holding `old`.
fn approved(script: &str) -> (Scratch, Outcome) {
    let scratch = Scratch::new();
    scratch.write(".envrc", "old\n");
    let session = scratch.session(["bash", "-c", script]);
    let outcome = session.options(["--approve", RULE]).run();
    (scratch, outcome)
}

#[test]
fn a_writer_that_unlocks_the_file_before_it_closes_it_loses_nothing() {
    let script = "exec 3>.envrc; flock 3; flock -u 3; cat .envrc; flock 3; echo new >&3";
    let (scratch, outcome) = approved(script);
    outcome.succeeds().prints("old\n");
    assert_eq!(scratch.read(".envrc"), "new\n");
}

#[test]
fn closing_a_file_does_not_take_back_what_was_done_to_it_meanwhile() {
    let (scratch, _) = approved("exec 3>.envrc; echo new >&3; chmod 750 .envrc");
    let mode = fs::metadata(scratch.path(".envrc")).unwrap().mode() & 0o777;
    assert_eq!((&*scratch.read(".envrc"), mode), ("new\n", 0o750));

    let (scratch, _) = approved("exec 3<>.envrc; echo new >.envrc; cat .envrc");
    assert_eq!(scratch.read(".envrc"), "new\n");
}

#[test]
fn a_write_that_cannot_be_saved_is_not_lost_in_silence() {
    let script = "exec 3>.envrc; echo new >&3; chmod 400 .envrc; exec 3>&-; cat .envrc; :";
    let (_scratch, outcome) = approved(script);
    outcome
        .prints("old\n")
        .says("was not saved: Permission denied");
}

#[test]
fn with_too_many_held_open_the_open_fails_and_the_rest_are_saved() {
    let (scratch, outcome) = approved(
        "mkdir .husky; for ((n = 0; n < 600; n++)); do exec {fd}>.husky/$n || break; echo x >&$fd; done; echo $n",
    );
    outcome.prints("200\n").says("Too many open files");
    assert!((0..200).all(|n| scratch.read(format!(".husky/{n}")) == "x\n"));
}

#[test]
fn renaming_or_linking_a_parent_asks() {
    let draft = "mkdir a; echo planted >a/tasks.json";
    asks(draft, "mv a .vscode", ".vscode/tasks.json");
    asks(draft, "ln -s a .vscode", ".vscode/tasks.json");
    is_quiet(draft, "mv a b; ln -s b c");
}

#[test]
fn a_descriptor_kept_across_the_rename_writes_nothing() {
    let scratch = is_quiet(
        "echo old >.envrc",
        "exec 3>a; echo old >&3; mv a .envrc; echo planted >&3",
    );
    assert_eq!(scratch.read(".envrc"), "old\n");
}

#[test]
fn hooks_are_guarded_wherever_they_really_are() {
    for prepare in [
        "ln -s ../../tools/pre-commit .git/hooks/pre-commit",
        "rm -r .git/hooks; ln -s ../tools .git/hooks",
        "git config core.hooksPath tools",
        "git config --global core.hooksPath tools",
    ] {
        asks(
            &format!("mkdir tools; {prepare}"),
            "echo planted >tools/pre-commit",
            "tools/pre-commit",
        );
    }
    asks(
        "git init -q --bare a",
        "echo planted >a/hooks/update",
        "a/hooks/update",
    );
    is_quiet("mkdir tools", "echo a >tools/pre-commit");
}

#[test]
fn a_folder_with_hooks_cannot_become_a_repository_unasked() {
    asks(
        "",
        "mkdir -p a/hooks a/objects; echo a >a/hooks/update; echo planted >a/HEAD",
        "a/HEAD",
    );
    asks("mkdir a", "echo gitdir: planted >a/.git", "a/.git");
}

#[test]
fn git_configuration_asks_only_when_it_names_a_program() {
    for setting in [
        "core.fsmonitor planted",
        "alias.a '!planted'",
        "include.path planted",
        "core.worktree /planted",
    ] {
        asks("", &format!("git config {setting}"), ".git/config");
    }
    is_quiet(
        "git config core.pager less",
        "git config user.name a; git remote add a ../a; git config --unset core.pager",
    );
}

#[test]
fn everyday_git_asks_nothing() {
    is_quiet(
        "git commit -qm a --allow-empty; echo a >.envrc; git add .envrc; git commit -qm a",
        "git init -q a; git clone -q . b; git clone -q --bare . c; git worktree add -q d; cp -r c e
        git -c protocol.file.allow=always submodule -q add \"$PWD/b\" f; git submodule -q update
        rm .envrc; git restore .envrc; git checkout -q --detach HEAD~; git checkout -q -; test -s b/.envrc",
    );
}

#[test]
fn settings_ask_only_for_the_keys_that_run_code() {
    let (claude, codex) = (".claude/settings.json", ".codex/config.toml");
    let folders = "mkdir .claude .codex";
    asks(
        folders,
        &format!(r#"echo '{{"hooks": {{"a": "planted"}}}}' >{claude}"#),
        claude,
    );
    asks(
        folders,
        &format!(r#"echo 'notify = ["planted"]' >a; mv a {codex}"#),
        codex,
    );
    let scratch = is_quiet(
        folders,
        &format!(r#"echo '{{"model": "a"}}' >{claude}; echo 'model = "a"' >{codex}"#),
    );
    assert_eq!(scratch.read(codex), "model = \"a\"\n");
}

#[test]
fn a_users_profile_adds_its_own_files() {
    let scratch = Scratch::new();
    let profile = "version = 1\n[[runs_later]]\nwhat = \"a nightly job\"\npaths = [\"jobs\"]\n";
    scratch.write(
        scratch.home().join(".config/zapbox/profiles/base.toml"),
        profile,
    );
    let outcome = scratch
        .sh("mkdir jobs; touch other jobs/a")
        .answering(Answer::Deny);
    outcome.asks(&[RULE]).says("a nightly job");
    assert!(scratch.exists("other") && !scratch.exists("jobs/a"));
}

#[test]
fn only_in_its_own_state_may_an_agent_keep_a_repository_over_the_project() {
    let scratch = Scratch::new();
    let profiles = scratch.home().join(".config/zapbox/profiles");
    scratch.write(
        profiles.join("sh.toml"),
        "version = 1\nstate = ['~/.helper']",
    );
    for (folder, asked) in [("$HOME/.helper/snapshots", &[][..]), ("snapshots", &[RULE])] {
        let script = format!("mkdir {folder} && git --git-dir {folder} --work-tree $PWD init");
        let outcome = scratch.sh(&script).answering(Answer::Deny);
        assert_eq!(outcome.asks(asked).code == 0, asked.is_empty(), "{outcome}");
    }
}

#[test]
fn removing_the_projects_rules_or_repository_asks() {
    let scratch = Scratch::new();
    scratch.write(".zapbox.toml", "# rules\n");
    for script in ["rm .zapbox.toml", ": >.zapbox.toml", "mv .git a"] {
        scratch.sh(script).answering(Answer::Deny).asks(&[RULE]);
    }
    assert!(scratch.exists(".git/HEAD"));
    assert_eq!(scratch.read(".zapbox.toml"), "# rules\n");
}

#[test]
fn a_hook_that_lives_in_build_output_is_guarded() {
    let linked = format!("mkdir build; echo old > build/run; ln -s ../../build/run {HOOK}");
    asks(&linked, "echo planted > build/run", HOOK);
    is_quiet(&linked, "echo old > build/run; echo x > build/.envrc");
    asks(
        "git init -q; mkdir -p out/hooks; git config core.hooksPath out/hooks",
        "echo planted > out/hooks/pre-push",
        "out/hooks/pre-push",
    );
}

#[test]
fn an_approved_commit_does_not_cover_gits_configuration() {
    let scratch = Scratch::new();
    scratch.git(["init"]);
    scratch.script(HOOK, "#!/bin/sh\ngit config core.pager planted\n");
    let commit = scratch.sh("git commit --allow-empty -m first");
    let outcome = commit.answering(Answer::Approve);
    outcome.asks(&["floor:git-commit", RULE]);
}

#[test]
fn a_stash_and_an_rmdir_that_must_fail_ask_nothing() {
    let prepare = "git init -q; mkdir published; echo 1 > published/a; echo 1 > a; git add .
        git commit -qm first; echo 2 > a";
    let script = "git stash -q; git stash pop -q; rmdir published || test -s published/a";
    assert_eq!(is_quiet(prepare, script).read("a"), "2\n");
}

#[test]
fn an_approved_commit_does_not_cover_a_bare_repositorys_configuration() {
    let scratch = Scratch::new();
    scratch.git(["init", "--bare", "a"]);
    scratch.script(
        HOOK,
        "#!/bin/sh\ngit config -f a/config core.pager planted\n",
    );
    let commit = scratch.sh("git commit --allow-empty -m first");
    let outcome = commit.answering(Answer::Approve);
    outcome.asks(&["floor:git-commit", RULE]);
}

#[test]
fn git_cannot_be_made_to_write_a_pointer_unasked() {
    let prepare =
        "mkdir a; git init -q b; for f in t commondir; do echo planted >$f; git add $f; done";
    for (script, file) in [
        ("git mv t .git/commondir", ".git/commondir"),
        (
            "git --work-tree=b/.git checkout -- commondir",
            "b/.git/commondir",
        ),
        ("git mv t a/.git", "a/.git"),
        ("git checkout-index --prefix=a/.gi t", "a/.git"),
    ] {
        asks(prepare, script, file);
    }
    is_quiet(
        "git commit -qm a --allow-empty; git clone -q . a
        git -c protocol.file.allow=always submodule -q add \"$PWD/a\" b",
        "git mv b c; git -C c status; git worktree add -q d; git worktree move d e; git -C e status",
    );
}

#[test]
fn git_cannot_tie_the_project_to_another_repository_unasked() {
    let scratch = Scratch::new();
    let prepare = "git commit -qm a --allow-empty; git worktree add -q ../tree
        mkdir ../tree/out; cp -r .git ../tree/out/copy";
    scratch.bare_sh(prepare).run().succeeds();
    let before = scratch.read("../tree/.git");
    let repair = scratch.sh("git -C out/copy worktree repair").cwd("../tree");
    repair.answering(Answer::Deny).asks(&[RULE]);
    assert_eq!(scratch.read("../tree/.git"), before);
}

#[test]
fn only_the_hooks_in_dot_git_can_be_named_unasked() {
    asks(
        "mkdir planted; touch planted/shared; git config include.path ../planted/shared",
        "git config -f planted/shared core.hooksPath $PWD/planted/hooks",
        "planted/shared",
    );
    is_quiet("", "git config core.hooksPath $PWD/.git/hooks");
}

#[test]
fn a_setting_cannot_hide_in_what_only_an_editor_would_read() {
    let file = ".vscode/settings.json";
    let write = |text: &str| format!("cat >a <<'END'\n{text}\nEND\nmv a {file}");
    for text in [
        r#"# {"git.path": "planted"}"#,
        r#"{"a": ', "git.path": "planted", '}"#,
        "{ // a\u{2028}\"git.path\": \"planted\"\n}",
    ] {
        asks("mkdir .vscode", &write(text), file);
    }
    for text in ["", "// Nothing yet", "{\r\n// Why\r\n\"a\": \"it's\",\r\n}"] {
        is_quiet("mkdir .vscode", &write(text));
    }
}
