//! A session may make new terminals, and may open no others.

use std::fs;

use zapbox_test_support::{Fixture, Scratch, open_pty, wait_until};

use crate::common::AWAIT_GO;

#[test]
fn the_agent_has_its_own_terminal_and_session() {
    let scratch = Scratch::new();
    let script =
        "tty >name; cut -d' ' -f6 /proc/self/stat >session; echo own >/dev/tty; echo named >$(tty)";
    let mut tty = scratch.sh(script).tty();
    assert_eq!(tty.finish(), 0, "{}", tty.text());
    assert!(tty.text().ends_with("own\nnamed"), "{}", tty.text());
    let name = scratch.read("name");
    assert!(name.starts_with("/dev/pts/"), "{name}");
    assert_ne!(name.trim_end(), tty.path().as_os_str());
    assert_ne!(scratch.read("session").trim_end(), tty.pid().to_string());
}

#[test]
fn the_users_terminals_do_not_open() {
    let scratch = Scratch::new();
    let (_leader, _follower, other) = open_pty();
    let opens = "(: <$1) && echo read-$2; (: >$1) && echo write-$2";
    let try_both = |wrapper: &str| {
        let script = format!(
            "{wrapper} sh -c '{opens}' sh $(tty) own; {wrapper} sh -c '{opens}' sh $OTHER other"
        );
        let mut tty = scratch
            .bare_sh(&script)
            .env("OTHER", &other)
            .tty_sized(24, 400);
        tty.finish();
        tty.text()
    };
    assert_eq!(try_both(""), "read-own\nwrite-own\nread-other\nwrite-other");
    let confined = try_both("$ZB run --");
    assert_eq!(
        confined.matches("Permission denied").count(),
        4,
        "{confined}"
    );
}

#[test]
fn new_ptys_work_as_they_do_without_zapbox() {
    let scratch = Scratch::new();
    let pty = scratch.fixture(Fixture::Pty);
    scratch
        .session([&pty, "openpty"])
        .run()
        .succeeds()
        .prints("hello\n");
    scratch
        .session([&pty, "by-name"])
        .run()
        .succeeds()
        .prints("hello\n");
}

#[test]
fn a_new_pty_has_the_flags_that_were_asked_for() {
    let scratch = Scratch::new();
    let flags = [&scratch.fixture(Fixture::Pty), "flags"];
    scratch
        .session(flags)
        .run()
        .succeeds()
        .prints(&scratch.bare(flags).run().succeeds().stdout);
}

#[test]
fn a_full_descriptor_table_is_an_error_and_no_hang() {
    let scratch = Scratch::new();
    scratch
        .session([&scratch.fixture(Fixture::Pty), "full"])
        .run()
        .exits(1)
        .says("Too many open files");
}

#[test]
fn closed_ptys_leave_no_descriptors_on_either_side() {
    let scratch = Scratch::new();
    let mut session = scratch
        .sh(&format!(
            "{} many; {AWAIT_GO}",
            scratch.fixture(Fixture::Pty)
        ))
        .spawn();
    assert_eq!(session.first_line(), "leaked 0");
    // The fixture opened 100 ptys. The supervisor needs some descriptors for its own work.
    let held = || {
        fs::read_dir(format!("/proc/{}/fd", session.pid()))
            .unwrap()
            .count()
    };
    wait_until("the supervisor has let the ptys go", || held() < 50);
}
