//! Unusual files, and unusual ways to use them, work through the broker.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use zapbox_test_support::{Fixture, Outcome, Scratch, Signal, send, wait_until};

use crate::common::{AWAIT_GO, pids};

fn case(scratch: &Scratch, args: &[&str]) -> Outcome {
    let outcome = scratch
        .session([scratch.fixture(Fixture::Files)])
        .args(args)
        .run();
    outcome.succeeds();
    outcome
}

#[test]
fn sockets_mappings_locks_and_unnamed_files_work() {
    let scratch = Scratch::new();
    case(&scratch, &["kinds"])
        .prints("connect ok\nflock EAGAIN\nrange-lock EAGAIN\nflock-after-close ok\n");
    assert_eq!(
        [scratch.read("mapped"), scratch.read("named")],
        ["mapped", "unnamed"]
    );
}

#[test]
fn a_program_can_be_run_as_soon_as_it_is_written() {
    let script = "set -e; for n in $(seq 100); do cp /bin/true program; ./program; done";
    Scratch::new().sh(script).run().succeeds();
}

#[test]
fn the_standard_streams_open_by_name() {
    let scratch = Scratch::new();
    let script = "echo a >/dev/stdout; echo b >/dev/stderr; echo c | tee /dev/fd/2 | cat; (echo d >/dev/stdout) >file; cat file";
    scratch
        .sh(script)
        .run()
        .succeeds()
        .prints("a\nc\nd\n")
        .says("b\nc\n");
    scratch
        .bare_sh("$ZB run -- sh -c 'echo e >/dev/stdout' >$OUTSIDE/log")
        .run()
        .succeeds()
        .never_says("refused");
    assert_eq!(scratch.read(scratch.outside().join("log")), "e\n");
}

#[test]
fn a_name_is_any_bytes() {
    let scratch = Scratch::new();
    for name in [&b"\xff\xfe"[..], b"a\nb", b"file (deleted)", &[b'n'; 255]] {
        let name = OsStr::from_bytes(name);
        let script = r#"set -e; mkdir "$N"; cd "$N"; echo 1 >a; mv a "$N"; chmod 600 "$N"; echo 2 >>"$N"; ln "$N" b"#;
        scratch.sh(script).env("N", name).run().succeeds();
        assert_eq!(scratch.read(scratch.path(name).join(name)), "1\n2\n");
    }
}

#[test]
fn deeper_than_path_max_a_descriptor_is_known_only_by_a_recent_name() {
    case(&Scratch::new(), &["deep"]).prints(
        "fchmod ok\nchmod ok\nopen ok\nrename ok\nfchmod-renamed ENAMETOOLONG\nunlink ok\n",
    );
}

#[test]
fn a_fast_timer_makes_no_change_happen_twice() {
    let scratch = Scratch::new();
    case(&scratch, &["timer"]);
    assert!(!scratch.exists("file"));
}

#[test]
fn a_full_descriptor_table_is_an_error_and_no_hang() {
    case(&Scratch::new(), &["full"]).prints("full EMFILE\none-free ok\n");
}

#[test]
fn a_signal_interrupts_or_restarts_the_open_of_a_fifo() {
    let scratch = Scratch::new();
    scratch.bare(["mkfifo", "fifo"]).run().succeeds();
    case(&scratch, &["fifo", "fifo"]).prints("interrupted EINTR\nrestarted ok\n");
}

#[test]
fn a_fifo_without_a_reader_holds_up_nothing_and_its_killed_opener_is_let_go() {
    let scratch = Scratch::new();
    let script = format!(
        "mkfifo one two; echo lost >one & doomed=$!; echo kept >two & echo $doomed
        {AWAIT_GO}; echo other >file; cat file two; wait"
    );
    let mut session = scratch.sh(&script).spawn();
    let doomed = pids(&session.first_line())[0];
    let descriptors = format!("/proc/{}/fd", session.pid());
    let is_held = |name| {
        let held = fs::read_dir(&descriptors).unwrap().flatten();
        held.filter_map(|entry| fs::read_link(entry.path()).ok())
            .any(|path| path == scratch.path(name))
    };
    wait_until("both opens wait", || is_held("one") && is_held("two"));
    send(doomed, Signal::SIGKILL);
    wait_until("the supervisor has let go", || !is_held("one"));
    scratch.write("go", "");
    session
        .finish()
        .succeeds()
        .prints(&format!("{doomed}\nother\nkept\n"));
}
