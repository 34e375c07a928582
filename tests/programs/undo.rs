//! Undo with a real SQLite, on a disk that is really full, and under strace.

use zapbox_test_support::{Answer, Outcome, Scratch};

fn undo(scratch: &Scratch) -> Outcome {
    scratch.zapbox(["undo", "--yes"]).run()
}

fn with_database(mode: &str) -> Scratch {
    let scratch = Scratch::new();
    sql(
        &scratch,
        &format!("pragma journal_mode={mode}; create table t(n); insert into t values('old')"),
    );
    scratch
}

fn sql(scratch: &Scratch, text: &str) -> String {
    scratch
        .bare(["sqlite3", "db", text])
        .run()
        .succeeds()
        .stdout
        .replace('\n', " ")
}

const ROWS: &str = "pragma integrity_check; select * from t";

#[test]
fn a_select_is_no_change_and_an_insert_is_undone_unless_the_owner_has_written_since() {
    for mode in ["delete", "wal"] {
        let scratch = with_database(mode);
        let script = "sqlite3 db 'select * from t'; touch new; echo ready; until [ -e $OUTSIDE/go ]; do sleep 0.02; done";
        let mut session = scratch.sh(script).spawn();
        session.wait_for_text("ready");
        sql(&scratch, "insert into t values('owner')");
        scratch.write(scratch.outside().join("go"), "");
        session.finish().succeeds();
        undo(&scratch).succeeds();
        assert_eq!(sql(&scratch, ROWS), "ok old owner ");

        let insert = || {
            scratch
                .session(["sqlite3", "db", "insert into t values('agent')"])
                .run()
        };
        insert().succeeds();
        undo(&scratch).succeeds();
        assert_eq!(sql(&scratch, ROWS), "ok old owner ");
        insert().succeeds();
        sql(&scratch, "insert into t values('later')");
        undo(&scratch).exits(1);
        assert_eq!(sql(&scratch, ROWS), "ok old owner agent later ");
    }
}

#[test]
fn a_database_and_its_log_are_restored_together_or_not_at_all() {
    let scratch = with_database("wal");
    scratch
        .session(["sqlite3", "db", "insert into t values('agent')"])
        .run()
        .succeeds();
    // The owner's row stays in the log, so the database's own file is as the session left it.
    let unmerged = [
        "sqlite3",
        "db",
        ".dbconfig no_ckpt_on_close on",
        "insert into t values('owner')",
    ];
    scratch.bare(unmerged).run().succeeds();
    undo(&scratch).exits(1).shows("db  (it belongs with a file");
    assert_eq!(sql(&scratch, ROWS), "ok old agent owner ");

    scratch.bare(unmerged).run().succeeds();
    scratch
        .session(["sqlite3", "db", "delete from t where n = 'old'"])
        .run()
        .succeeds();
    undo(&scratch).succeeds().shows("recreate  db-wal");
    assert_eq!(sql(&scratch, ROWS), "ok old agent owner owner ");
}

#[test]
fn a_database_is_not_restored_under_a_program_that_has_it_open() {
    let scratch = with_database("delete");
    scratch
        .session(["sqlite3", "db", "insert into t values('agent')"])
        .run()
        .succeeds();
    let script = "{ echo 'select * from t;'; until [ -e $OUTSIDE/go ]; do sleep 0.02; done; } | sqlite3 -readonly db";
    let mut reader = scratch.bare_sh(script).spawn();
    reader.wait_for_text("agent");
    let forced = scratch.zapbox(["undo", "--yes", "--force"]).run();
    forced.exits(1).shows("a program has it open");
    scratch.write(scratch.outside().join("go"), "");
    reader.finish().succeeds();
    assert_eq!(sql(&scratch, ROWS), "ok old agent ");
    undo(&scratch).succeeds();
    assert_eq!(sql(&scratch, ROWS), "ok old ");
}

/// Runs `script` as the user, with a disk of 32 MiB for a home.
fn on_small_disk(scratch: &Scratch, script: &str) -> Outcome {
    let mount = r#"owner=$(stat -c %u $HOME); cp -a $HOME $OUTSIDE/home
        mount -t tmpfs -o size=32m tmpfs $HOME && cp -a $OUTSIDE/home/. $HOME && cd $HOME/projects/app &&
        exec setpriv --reuid $owner --regid $owner --clear-groups sh -ec "$0""#;
    scratch
        .bare(["unshare", "--mount", "sh", "-c", mount, script])
        .keep_user()
        .run()
}

#[test]
fn on_a_full_disk_an_undo_removes_first_frees_the_room_and_cuts_nothing_short() {
    let script = r#"seq 100000 > a; cksum a > $OUTSIDE/sum
        $ZB run --approve floor:runaway -- sh -c 'echo short > a; head -c 20m /dev/zero > z'
        cat /dev/zero > ~/filler || true
        $ZB undo --yes; cksum a | cmp - $OUTSIDE/sum; test ! -e z
        head -c 15m /dev/zero > ~/room; rm ~/room ~/filler
        $ZB run -- sh -c 'echo short > a'
        cat /dev/zero > ~/filler || true
        if $ZB undo --yes; then exit 9; fi; test "$(cat a)" = short
        rm ~/filler; $ZB undo --yes; cksum a | cmp - $OUTSIDE/sum"#;
    on_small_disk(&Scratch::new(), script)
        .succeeds()
        .shows("The disk is nearly full")
        .says("No space left");
}

#[test]
fn when_space_runs_low_a_yes_lets_deleted_files_go_and_a_no_keeps_them() {
    let fill = "head -c 20m /dev/zero > big; head -c 10m /dev/zero > ~/other";
    let refused = format!(
        "{fill}; $ZB run -- rm big; $ZB log; $ZB undo --yes; test $(stat -c %s big) = 20971520"
    );
    on_small_disk(&Scratch::new(), &refused)
        .succeeds()
        .shows("floor:unsaved");
    let approved = format!(
        "{fill}; $ZB run --approve floor:unsaved -- rm big; head -c 15m /dev/zero > ~/room; $ZB undo --yes"
    );
    on_small_disk(&Scratch::new(), &approved)
        .exits(1)
        .shows("big  (it changed without a copy");
}

#[test]
fn an_only_copy_is_synced_before_it_is_overwritten_and_syncs_are_batched() {
    let scratch = Scratch::new();
    for number in 100..300 {
        scratch.write(format!("src/{number}.c"), format!("int f{number};\n"));
        scratch.write(format!("old/{number}.c"), "old");
    }
    let script = "for f in src/*; do echo // more >> $f; done; rm -r old";
    let traced = [
        "strace",
        "-f",
        "-y",
        // Each call then has one line, also when another thread's comes between.
        "-z",
        "-o",
        "../trace",
        "-e",
        "trace=fsync,fdatasync,pwrite64,openat",
        "-s",
        "200",
    ];
    let session = scratch
        .bare(traced)
        .arg(scratch.binary())
        .args(["run", "--", "sh", "-c", script]);
    session.answering(Answer::Approve).succeeds();
    let trace = scratch.read("../trace");
    let lines = Vec::from_iter(trace.lines());
    let first = |what: &dyn Fn(&str) -> bool| lines.iter().position(|line| what(line)).unwrap();
    for number in 100..300 {
        let kept =
            first(&|line| line.contains("pwrite64") && line.contains(&format!("int f{number};")));
        let opened =
            first(&|line| line.contains(&format!("src/{number}.c>")) && line.contains("O_APPEND"));
        assert!(
            lines[kept..opened]
                .iter()
                .any(|line| line.contains("fdatasync")),
            "{number}.c"
        );
    }
    let syncs = lines
        .iter()
        .filter(|line| line.contains("sync(") && line.contains("/journal"))
        .count();
    assert!(syncs < 25, "{syncs} syncs");
}

#[test]
fn what_the_session_left_in_a_log_is_its_change_after_a_reader_has_merged_it() {
    let scratch = with_database("wal");
    let unmerged = |text| ["sqlite3", "db", ".dbconfig no_ckpt_on_close on", text];
    scratch.session(unmerged("delete from t")).run().succeeds();
    assert_eq!(sql(&scratch, ROWS), "ok ");
    undo(&scratch).exits(1).shows("leave     db");
    scratch
        .zapbox(["undo", "--yes", "--force"])
        .run()
        .succeeds();
    assert_eq!(sql(&scratch, ROWS), "ok old ");

    scratch
        .bare(unmerged("insert into t values('owner')"))
        .run()
        .succeeds();
    scratch
        .session(["sqlite3", "db", "delete from t"])
        .run()
        .succeeds();
    scratch
        .zapbox(["undo", "--yes", "--", "db"])
        .run()
        .succeeds();
    assert_eq!(sql(&scratch, ROWS), "ok old owner ");
}
