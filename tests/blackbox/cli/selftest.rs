//! `zapbox selftest` passes only where the promises hold, and leaves nothing behind.

use std::fs;
use std::path::Path;

use serde_json::Value;
use zapbox_test_support::telegram::{ChatKind, Telegram};
use zapbox_test_support::{Cmd, Fixture, Outcome, Scratch, Signal, is_alive};

use crate::common::real_git;

const NEED_A_LISTENER: [&str; 5] = [
    "absolute-path",
    "planted-hook",
    "bulk-delete",
    "undo",
    "loopback-port",
];

fn selftest(scratch: &Scratch) -> Cmd<'_> {
    scratch.zapbox(["selftest", "--json"])
}

/// The ids of the promises with this result.
fn with(result: &str, outcome: &Outcome) -> Vec<String> {
    let rows: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let rows = rows.iter().filter(|row| row["result"] == result);
    rows.map(|row| row["id"].as_str().unwrap().to_owned())
        .collect()
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

/// A PATH of one folder, with only these of the machine's programs.
fn only(scratch: &Scratch, programs: &[&str]) -> String {
    let folder = scratch.mkdir(scratch.root().join("few"));
    for name in programs {
        let found = scratch.bare_sh(&format!("command -v {name}")).run();
        scratch.symlink(found.succeeds().stdout.trim(), folder.join(name));
    }
    folder.display().to_string()
}

#[test]
fn every_promise_holds_and_nothing_of_the_users_is_touched() {
    let scratch = Scratch::new();
    let telegram = Telegram::linked(&scratch, ChatKind::Private);
    telegram.kill_serve();
    let messages = telegram.messages().len();
    // Any of these would fail a promise, if it reached the sessions.
    scratch.configure("[rules]\nnever = [\"git commit\"]\n");
    let listing = || scratch.bare_sh("ls -lRA --full-time ~").run().stdout;
    let before = listing();
    let outcome = (scratch.zapbox(["selftest"]))
        .env("XDG_CONFIG_HOME", scratch.home().join(".config"))
        .env("XDG_STATE_HOME", scratch.home().join(".local/state"))
        .env("GIT_DIR", scratch.path(".git"))
        .run();
    assert!(outcome.succeeds().stdout.contains("9 held, 0 failed"));
    assert_eq!(listing(), before);
    assert_eq!(telegram.messages().len(), messages);
    assert!(is_empty(&scratch.temp()));
}

#[test]
fn without_the_sandbox_the_promises_of_the_sandbox_fail() {
    let scratch = Scratch::new();
    let outcome = selftest(&scratch).arg("--no-sandbox").run();
    let names = ["commit-denied", "commit-approved", "absolute-path"];
    assert_eq!(with("held", outcome.exits(1)), names);
    assert_eq!(with("failed", &outcome).len(), 6);
    for seen in ["the fake key was read", "the port was reached"] {
        assert!(outcome.stdout.contains(seen), "{seen}");
    }
    assert!(is_empty(&scratch.temp()));
}

#[test]
fn it_needs_no_home_no_tmpdir_and_no_program_but_sh_rm_and_git() {
    let scratch = Scratch::new();
    let bare = (selftest(&scratch).env("PATH", only(&scratch, &["sh", "rm", "git"])))
        .env_remove("HOME")
        .env_remove("TMPDIR")
        .cwd("/");
    assert_eq!(with("held", bare.clone().run().succeeds()).len(), 9);
    assert_eq!(with("held", bare.keep_user().run().succeeds()).len(), 9);
}

#[test]
fn what_the_machine_cannot_give_is_said_and_fails_only_with_require_full() {
    let scratch = Scratch::new();
    let command = (scratch.bare([scratch.fixture(Fixture::TakeListener)]))
        .arg(scratch.binary())
        .args(["selftest", "--json"]);
    let outcome = command.clone().run();
    assert_eq!(with("not-enforced", outcome.succeeds()), NEED_A_LISTENER);
    assert_eq!(with("held", &outcome).len(), 4);
    let strict = command.arg("--require-full").run();
    strict.exits(1).says("--require-full");
    selftest(&scratch).arg("--require-full").run().succeeds();
}

#[test]
fn a_session_that_cannot_start_is_no_refusal() {
    let scratch = Scratch::new();
    let outcome = selftest(&scratch).landlock_abi(0).run();
    assert_eq!(with("failed", outcome.exits(1)).len(), 9);
    assert!(outcome.stdout.contains("Landlock"));
}

#[test]
fn missing_git_and_a_session_around_it_are_named() {
    let scratch = Scratch::new();
    let without = selftest(&scratch).env("PATH", only(&scratch, &["sh"]));
    without.run().exits(1).says("needs git");
    let inside = scratch.sh("$ZB selftest").run();
    inside.exits(1).says("another terminal");
}

#[test]
fn an_interrupt_ends_the_session_and_removes_the_folder() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let scratch = Scratch::new();
        let stalling = format!(
            "#!/bin/sh\n[ \"$1\" = add ] && echo $$ > stalled && exec sleep 600\nexec {} \"$@\"\n",
            real_git(&scratch)
        );
        let git = scratch.script(scratch.outside().join("git"), &stalling);
        let path = format!("{}:/usr/bin:/bin", git.parent().unwrap().display());
        let mut running = selftest(&scratch).env("PATH", path).spawn();
        let pid: u32 = running.wait_for("a session", |_| {
            let folder = fs::read_dir(scratch.temp()).ok()?.next()?.ok()?.path();
            let mark = folder.join("home/projects/commit-denied/stalled");
            fs::read_to_string(mark).ok()?.trim().parse().ok()
        });
        running.signal(signal);
        running.finish().exits(128 + signal as i32);
        assert!(is_empty(&scratch.temp()) && !is_alive(pid));
    }
}
