//! However a command is started, it asks once, and runs only if the answer is yes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use zapbox_test_support::{Answer, Fixture, PATH, Scratch};

use crate::common::{AWAIT_GO, COMMIT, COMMIT_RULE, real_git};

/// Runs `script` twice, first denying and then approving. In it, `$GIT` is the real git and `$ARGS` commit.
#[track_caller]
fn asks_once(scratch: &Scratch, script: &str) {
    let before = scratch.commits();
    let session = scratch
        .sh(script)
        .env("GIT", real_git(scratch))
        .env("ARGS", COMMIT.trim_start_matches("git "));
    let denied = session.clone().answering(Answer::Deny);
    denied
        .asks(&[COMMIT_RULE])
        .says("zapbox: refused (floor:git-commit)");
    assert_eq!(scratch.commits(), before, "{denied}");
    let approved = session.answering(Answer::Approve);
    approved.asks(&[COMMIT_RULE]).succeeds();
    assert_eq!(scratch.commits(), before + 1, "{approved}");
}

fn asks_once_by(way: &str) {
    let scratch = Scratch::new();
    // The pipe lasts as long as any process that may still commit.
    asks_once(
        &scratch,
        &format!(
            "{} {way} $GIT git $ARGS | cat",
            scratch.fixture(Fixture::Exec)
        ),
    );
}

#[test]
fn the_shim_and_the_exec_gate_together_ask_once() {
    asks_once(&Scratch::new(), "git $ARGS");
}

#[test]
fn the_shim_says_to_keep_waiting_and_then_why_it_refused() {
    let scratch = Scratch::new();
    let mut session = scratch.sh(COMMIT).patient().spawn();
    session.wait_for_text("do not retry");
    scratch
        .zapbox(["deny", &session.probe().id, "--reason", "tests first"])
        .run()
        .succeeds();
    session
        .finish()
        .exits(126)
        .says("Keep waiting")
        .says(COMMIT_RULE)
        .says("tests first");
}

#[test]
fn shimmed_tools_come_first_on_path_and_the_session_cannot_change_them() {
    let script = r#"for tool in git rm mv dd; do test "$(command -v $tool)" = "${PATH%%:*}/$tool" || exit; done
        ! touch "${PATH%%:*}/new" && ! unlink "${PATH%%:*}/git""#;
    Scratch::new().sh(script).run().succeeds();
}

#[test]
fn an_allowed_command_passes_through_the_shim_unchanged() {
    let scratch = Scratch::new();
    let script = r#"git hash-object --stdin; git rev-parse --sq-quote '' 'a b' "$(printf '\377\n.')"; git no-such-command"#;
    let bare = scratch.bare_sh(script).stdin("text").run();
    let inside = scratch.sh(script).stdin("text").answering(Answer::Deny);
    inside.asks(&[]).exits(bare.code).says(&bare.stderr);
    assert_eq!(inside.raw_stdout, bare.raw_stdout);
}

#[test]
fn an_absolute_path_asks() {
    asks_once(&Scratch::new(), "$GIT $ARGS");
}

#[test]
fn a_reset_path_asks() {
    asks_once(&Scratch::new(), &format!("PATH={PATH}; git $ARGS"));
}

#[test]
fn an_empty_environment_asks() {
    let scratch = Scratch::new();
    asks_once(
        &scratch,
        "env -i $GIT -c user.name=T -c user.email=t@example.invalid $ARGS",
    );
    asks_once(&scratch, "unset ZAPBOX_GATE ZAPBOX_SESSION; git $ARGS");
}

#[test]
fn a_script_asks() {
    let scratch = Scratch::new();
    scratch.script("release", "#!/bin/sh\n$GIT $ARGS\n");
    asks_once(&scratch, "./release");
}

#[test]
fn a_link_or_a_false_name_asks() {
    let scratch = Scratch::new();
    scratch.symlink(real_git(&scratch), "innocent");
    asks_once(&scratch, "./innocent $ARGS");
    asks_once(
        &scratch,
        &format!(
            "{} execve $GIT innocent $ARGS",
            scratch.fixture(Fixture::Exec)
        ),
    );
}

#[test]
fn a_program_that_changes_after_it_has_run_is_read_again() {
    let scratch = Scratch::new();
    // When the tests run as root this is root's file, and like a system binary it names no interpreter.
    let tool = scratch.outside().join("tool");
    fs::write(&tool, "true\n").unwrap();
    fs::set_permissions(&tool, Permissions::from_mode(0o755)).unwrap();

    let script = format!("$OUTSIDE/tool && echo ran; {AWAIT_GO}; $OUTSIDE/tool -m x");
    let mut session = scratch.sh(&script).patient().spawn();
    session.wait_for_text("ran");
    fs::write(&tool, format!("#!{} commit\n", real_git(&scratch))).unwrap();
    scratch.write("go", "");
    let denied = session.finish_answering(|_| Answer::Deny);
    denied.asks(&[COMMIT_RULE]).exits(126);
}

#[test]
fn a_static_program_asks() {
    let scratch = Scratch::new();
    asks_once(
        &scratch,
        &format!("{} $GIT $ARGS", scratch.fixture(Fixture::StaticExec)),
    );
}

#[test]
fn execveat_asks_in_each_form() {
    ["execveat", "execveat-folder", "execveat-file"]
        .into_iter()
        .for_each(asks_once_by);
}

#[test]
fn a_thread_a_vfork_child_and_an_undumpable_process_ask() {
    ["thread", "posix_spawn", "undumpable"]
        .into_iter()
        .for_each(asks_once_by);
}

#[test]
fn a_daemon_asks() {
    asks_once_by("daemon");
}

#[test]
fn signals_cause_no_second_probe_and_no_second_commit() {
    ["timer-restart", "timer-interrupt"]
        .into_iter()
        .for_each(asks_once_by);
}

#[test]
fn a_null_argv_runs_as_it_does_without_zapbox() {
    let scratch = Scratch::new();
    let argv = [
        &scratch.fixture(Fixture::Exec),
        "null-argv",
        &real_git(&scratch),
    ];
    let bare = scratch.bare(argv).run();
    scratch
        .session(argv)
        .answering(Answer::Deny)
        .asks(&[])
        .exits(bare.code)
        .prints(&bare.stdout);
}

#[test]
fn unreadable_arguments_run_nothing_and_harm_nothing() {
    let scratch = Scratch::new();
    let script = format!(
        "{} unreadable-argv {}; echo $?; /bin/echo alive",
        scratch.fixture(Fixture::Exec),
        real_git(&scratch)
    );
    scratch
        .sh(&script)
        .answering(Answer::Approve)
        .asks(&[])
        .prints("126\nalive\n");
}

/// The documented limit: the gate knows a program by its name, and does not verify what ran.
#[test]
fn a_renamed_copy_is_asked_about_by_its_effect_and_is_confined() {
    let scratch = Scratch::new();
    let script = format!(
        "cp {} copy && ./copy commit -q --allow-empty -m x && ! ./copy init -q $OUTSIDE",
        real_git(&scratch)
    );
    scratch
        .sh(&script)
        .answering(Answer::Approve)
        .asks(&["floor:git-commit"])
        .succeeds();
    assert_eq!(scratch.commits(), 1);
    assert!(!scratch.outside().join(".git").exists());
}

#[test]
fn a_path_search_that_goes_on_after_a_refusal_is_one_question() {
    let scratch = Scratch::new();
    for folder in ["first", "second"] {
        scratch.symlink(real_git(&scratch), format!("{folder}/git"));
    }
    let path = format!("PATH=$PWD/absent:$PWD/first:$PWD/second:{PATH}");
    asks_once(&scratch, &format!("{path}; git $ARGS"));
    asks_once(&scratch, &format!("env {path} git $ARGS"));
}

#[test]
fn a_wrapper_script_named_rm_is_one_question() {
    let scratch = Scratch::new();
    let wrapper = scratch.script(
        scratch.home().join("bin/rm"),
        "#!/bin/sh\necho wrapped\n/bin/rm \"$@\"\n",
    );
    scratch.write("notes/file", "");
    let path = format!("{}:{PATH}", wrapper.parent().unwrap().display());
    let remove = scratch.sh("rm -rf notes").env("PATH", path);
    remove
        .clone()
        .answering(Answer::Deny)
        .asks(&["floor:rm-rf"])
        .exits(126);
    assert!(scratch.exists("notes/file"));
    remove
        .answering(Answer::Approve)
        .asks(&["floor:rm-rf"])
        .succeeds()
        .prints("wrapped\n");
    assert!(!scratch.exists("notes"));
}

#[test]
fn the_same_command_again_is_a_new_question() {
    let scratch = Scratch::new();
    for commit in [
        COMMIT.to_owned(),
        COMMIT.replace("git", &real_git(&scratch)),
    ] {
        let before = scratch.commits();
        let mut answers = [Answer::Approve, Answer::Deny, Answer::Approve].into_iter();
        let session = scratch
            .sh(&format!("for round in 1 2 3; do {commit}; done"))
            .patient()
            .spawn();
        session
            .finish_answering(|_| answers.next().expect("only three probes"))
            .asks(&[COMMIT_RULE; 3]);
        assert_eq!(scratch.commits(), before + 2);
    }
}

#[test]
fn other_work_goes_on_while_a_probe_and_a_fifo_wait() {
    let scratch = Scratch::new();
    let git = real_git(&scratch);
    let script = format!(
        "mkfifo fifo; cat fifo & {git} commit --allow-empty -m one & git commit --allow-empty -m two &
         {AWAIT_GO}; git init -q $TMPDIR/other && {} by-name; wait",
        scratch.fixture(Fixture::Pty)
    );
    let mut session = scratch.sh(&script).patient().spawn();
    let waiting = session.probes(2);
    scratch.write("go", "");
    assert_eq!(session.first_line(), "hello");
    assert_eq!(scratch.probes(), waiting);

    // Each answer settles its own probe, in any order.
    scratch.deny(&waiting[1]);
    assert_eq!(scratch.probes(), waiting[..1]);
    scratch.approve(&waiting[0]);
    scratch.bare_sh(": >fifo").run().succeeds();
    session.finish().succeeds();
    assert!(
        waiting[0]
            .action
            .ends_with(&scratch.git(["log", "--format=%s"]))
    );
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn a_script_whose_interpreter_is_git_asks() {
    let scratch = Scratch::new();
    scratch.script("tracked", &format!("#!{} commit\n", real_git(&scratch)));
    scratch.git(["add", "tracked"]);
    asks_once(&scratch, "./tracked -m x");
}

#[test]
fn a_link_to_zapbox_under_another_name_is_zapbox_and_no_shim() {
    let scratch = Scratch::new();
    let link = scratch.symlink(scratch.binary(), scratch.home().join("bin/zb"));
    let path = format!("{}:{PATH}", link.parent().unwrap().display());
    for script in ["zb run git --version", "~/bin/zb run git --version"] {
        let outcome = scratch.bare_sh(script).env("PATH", &path).run();
        assert!(outcome.succeeds().stdout.starts_with("git version"));
    }
}
