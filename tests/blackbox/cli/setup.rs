//! `zapbox setup` changes only what it is asked to.

use zapbox_test_support::Scratch;
use zapbox_test_support::telegram::{BOT_NAME, ChatKind, Telegram};

use crate::chat::medium::listed;
use crate::cli::service::{fake_systemctl, isolated, take_calls, unit};

fn root(scratch: &Scratch) -> String {
    let shown = scratch.zapbox(["config", "get", "projects_root"]).run();
    shown.stdout.trim().to_owned()
}

#[test]
fn with_no_terminal_and_no_flag_it_only_reports() {
    let scratch = Scratch::new();
    fake_systemctl(&scratch, "");
    let codex = scratch.script(scratch.root().join("fakes/codex"), "#!/bin/sh\n");
    let outcome = isolated(&scratch, &["setup"]).stdin("y\ny\ny\n").run();
    assert!(outcome.succeeds().stdout.contains(codex.to_str().unwrap()));
    assert!(!outcome.stdout.contains("claude"));
    assert!(root(&scratch).is_empty() && listed(&scratch).is_null());
    assert_eq!(take_calls(&scratch), "");
}

#[test]
fn flags_do_it_all_and_a_second_run_keeps_it() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    fake_systemctl(&scratch, "");
    let config = scratch.configure("# mine\nprobe_timeout = \"5m\"\n");
    let first = isolated(&scratch, &["setup", "--projects-root", "~/work"])
        .args(["--service", "--telegram", "--api-url", &telegram.url()])
        .stdin(telegram.token())
        .run();
    first.succeeds().never_says(&telegram.secret()).link_line();
    assert!(scratch.home().join("work").is_dir() && root(&scratch).ends_with("/work"));
    assert_eq!(listed(&scratch)["bot"], BOT_NAME);
    assert!(!scratch.read(unit(&scratch)).contains(&telegram.secret()));
    assert!(take_calls(&scratch).contains("restart"));

    let before = (scratch.read(&config), listed(&scratch));
    assert!(before.0.contains("# mine\n") && before.0.contains("\"5m\""));
    isolated(&scratch, &["setup", "--yes"]).run().succeeds();
    assert_eq!((scratch.read(&config), listed(&scratch)), before);
    assert_eq!(take_calls(&scratch), "");
}

#[test]
fn yes_takes_the_usual_root_and_installs_no_service_without_a_bot() {
    let scratch = Scratch::new();
    fake_systemctl(&scratch, "");
    isolated(&scratch, &["setup", "--yes"]).run().succeeds();
    assert!(root(&scratch).ends_with("/projects") && !unit(&scratch).exists());
    scratch.session(["true"]).run().succeeds();
}

#[test]
fn at_a_terminal_it_asks() {
    let scratch = Scratch::new();
    let telegram = Telegram::new(&scratch, ChatKind::Private);
    fake_systemctl(&scratch, "");
    let mut tty = isolated(&scratch, &["setup"]).tty();
    tty.wait_for_text("Projects root");
    tty.send("~/Code\n");
    tty.wait_for_text("Connect Telegram");
    tty.send("n\n");
    assert_eq!(tty.finish(), 0);
    assert!(root(&scratch).ends_with("/Code") && listed(&scratch).is_null());

    telegram.connect(&scratch).run().succeeds();
    let mut tty = isolated(&scratch, &["setup"]).tty();
    tty.wait_for_text("Install the service");
    tty.send("y\n");
    assert_eq!(tty.finish(), 0);
    assert!(unit(&scratch).exists());
}

#[test]
fn a_root_that_no_session_could_use_and_a_token_as_an_argument_are_refused() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    for bad in ["~", "~/.config", "~/.ssh/code", "file"] {
        let outcome = isolated(&scratch, &["setup", "--projects-root", bad]).run();
        outcome.exits(1).says("cannot be the projects root");
        assert_eq!(root(&scratch), "");
    }
    let stray = isolated(&scratch, &["setup", "123:dummy"]).run();
    stray.exits(1).says("never taken").never_says("123:dummy");
}
