//! `zapbox stop` and `--max-time` end a session whatever state the store is in, and a locked
//! database holds up no allowed command. `programs/runaway` has what needs limits of its own.

use std::fs;

use rusqlite::Connection;
use zapbox_store::Event;
use zapbox_test_support::{Running, Scratch, is_alive};

use crate::common::{AWAIT_GO, COMMIT, pids};
use crate::ledger::store::{assert_whole, database, events};

/// Prints the session's id, then its shell's and a daemon's. Both write to the ledger all the time.
const BUSY: &str = "setsid sh -c 'while :; do sleep 0.05; done' >/dev/null 2>&1 &
    echo $ZAPBOX_SESSION $$ $!; while :; do sleep 0.05; done";

struct Busy<'a> {
    session: Running<'a>,
    id: String,
    tree: Vec<u32>,
}

impl<'a> Busy<'a> {
    fn of(mut session: Running<'a>) -> Busy<'a> {
        let line = session.first_line();
        let (id, tree) = line.split_once(' ').unwrap();
        let (id, tree) = (id.to_owned(), pids(tree));
        Busy { session, id, tree }
    }

    fn living(&self) -> usize {
        self.tree.iter().filter(|pid| is_alive(**pid)).count()
    }
}

fn lock(scratch: &Scratch) -> Connection {
    let database = database(scratch);
    database.execute_batch("BEGIN EXCLUSIVE").unwrap();
    database
}

/// Stops sessions by no id, a prefix and an id, under a fault. `zapbox stop` itself can write nothing.
fn stops_despite<T>(fault: impl Fn(&Scratch) -> T) {
    let scratch = Scratch::new();
    let mut all = Vec::from_iter((0..3).map(|_| Busy::of(scratch.sh(BUSY).spawn())));
    let other = scratch.mkdir("../other");
    let elsewhere = Busy::of(scratch.sh(BUSY).cwd(other).spawn());
    let _fault = fault(&scratch);
    for length in [0, 7, 12] {
        let latest = all.pop().unwrap();
        let stop = format!(
            "trap '' XFSZ; ulimit -f 0; exec $ZB stop {}",
            &latest.id[..length]
        );
        scratch.bare_sh(&stop).run().succeeds().says(&latest.id);
        assert_eq!(latest.living(), 0);
        latest.session.finish().exits(143);
        assert!(all.iter().chain([&elsewhere]).all(|it| it.living() == 2));
    }
}

#[test]
fn stop_needs_no_write_and_no_lock() {
    stops_despite(lock);
}

#[test]
fn stop_needs_no_database() {
    stops_despite(|scratch| {
        for name in ["zapbox.db", "zapbox.db-wal", "zapbox.db-shm"] {
            fs::remove_file(scratch.state().join(name)).unwrap();
        }
    });
}

#[test]
fn stop_works_with_a_damaged_database() {
    stops_despite(|scratch| {
        for name in ["zapbox.db", "zapbox.db-wal"] {
            fs::write(scratch.state().join(name), [b'x'; 8192]).unwrap();
        }
    });
}

#[test]
fn stop_catches_a_process_that_keeps_changing_its_id() {
    let scratch = Scratch::new();
    let source = "#include <unistd.h>
        int main(void) {
            while (access(\"go\", F_OK) && !access(\".git\", F_OK) && fork() <= 0) setsid();
        }";
    scratch.c_program("moves", source, &[]);
    let mut session = scratch.sh("$BIN/moves; echo; sleep 600").spawn();
    session.first_line();
    let stopped = scratch.zapbox(["stop"]).run();
    scratch.write("go", "");
    stopped.succeeds();
    session.finish().exits(143);
}

#[test]
fn a_session_cannot_stop_another() {
    let scratch = Scratch::new();
    let busy = Busy::of(scratch.sh(BUSY).spawn());
    let bell = scratch.state().join("bells").join(&busy.id);
    let script = format!("$ZB stop {} || printf s >{}", busy.id, bell.display());
    scratch.sh(&script).run().fails();
    assert_eq!(busy.living(), 2);
    scratch.zapbox(["stop"]).run().succeeds();
    assert_eq!(busy.living(), 0);
}

#[test]
fn a_session_that_only_the_database_names_is_stopped_too() {
    let scratch = Scratch::new();
    let busy = Busy::of(scratch.sh(BUSY).spawn());
    // As an older zapbox leaves it.
    fs::remove_file(scratch.state().join(format!("bells/{}.project", busy.id))).unwrap();
    scratch.zapbox(["stop"]).run().succeeds();
    assert_eq!(busy.living(), 0);
}

#[test]
fn allowed_commands_run_under_a_lock_and_a_stop_loses_none_of_their_entries() {
    let scratch = Scratch::new();
    scratch.configure("[rules]\nask = [{ rule = \"touch\", observe = true }]");
    let script = format!(
        "echo; {AWAIT_GO}; for n in 1 2 3; do sleep 0.3; git status -s; touch ran-$n; done
         echo finished; trap '' TERM; {COMMIT}; touch went-on"
    );
    let mut session = scratch.sh(&script).patient().spawn();
    session.first_line();
    let lock = lock(&scratch);
    scratch.write("go", "");
    session.wait_for_text("finished");
    scratch.zapbox(["stop"]).run().succeeds();
    session.finish().fails().never_says("unrecorded");
    assert!(scratch.exists("ran-3") && !scratch.exists("went-on") && scratch.commits() == 0);

    drop(lock);
    let log = scratch.zapbox(["log", "--json"]).run();
    log.shows("touch ran-1").shows("touch ran-3");
    assert_eq!(scratch.json(&["sessions", "--all"])[0]["status"], "ended");
    assert_whole(&scratch);
    let left = fs::read_dir(scratch.state().join("bells")).unwrap();
    assert_eq!(left.count(), 0);
}

#[test]
fn an_ask_waits_for_the_lock_and_then_for_its_answer() {
    let scratch = Scratch::new();
    let script =
        format!("echo; {AWAIT_GO}; {COMMIT} & sleep 0.5; git status -s; echo listed; wait");
    let mut session = scratch.sh(&script).patient().spawn();
    session.first_line();
    let lock = lock(&scratch);
    scratch.write("go", "");
    session.wait_for_text("listed");
    assert_eq!(scratch.commits(), 0);
    drop(lock);
    scratch.approve(&session.probe());
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 1);
}

#[test]
fn max_time_ends_the_whole_session_and_says_why() {
    let scratch = Scratch::new();
    let stubborn = format!("trap '' TERM; {BUSY}");
    let options = ["--quiet", "--max-time", "3s"];
    let Busy { session, tree, .. } = Busy::of(scratch.sh(&stubborn).options(options).spawn());
    session.finish().exits(124).says("reached --max-time 3s");
    assert!(!tree.into_iter().any(is_alive));
    let end = events(&scratch).pop();
    assert!(
        matches!(
            end,
            Some(Event::End {
                status: Some(124),
                ..
            })
        ),
        "{end:?}"
    );

    let in_time = scratch.sh("exit 7").options(["--max-time", "1h"]).run();
    in_time.exits(7).never_says("--max-time");
    let unreadable = scratch.sh("touch ran").options(["--max-time", "soon"]);
    unreadable.run().exits(125).says("not a time");
    assert!(!scratch.exists("ran"));
}

#[test]
fn max_time_ends_a_session_at_a_prompt() {
    let scratch = Scratch::new();
    let script = format!("{COMMIT}; touch went-on");
    let mut tty = scratch.sh(&script).options(["--max-time", "3s"]).tty();
    assert_eq!(tty.finish(), 124);
    assert!(tty.text().contains("reached --max-time"), "{}", tty.text());
    assert!(!scratch.exists("went-on") && scratch.probes().is_empty());
}

#[test]
fn max_time_needs_no_database() {
    let scratch = Scratch::new();
    let busy = Busy::of(scratch.sh(BUSY).options(["--max-time", "3s"]).spawn());
    let _lock = lock(&scratch);
    busy.session.finish().exits(124);
    assert!(!busy.tree.into_iter().any(is_alive));
}
