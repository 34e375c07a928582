//! A store that cannot be used gives a clear error, and never an allow.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use zapbox_test_support::{Cmd, Scratch};

use crate::common::{AWAIT_GO, COMMIT};
use crate::ledger::store::{assert_whole, database};

/// `zapbox ARGS`, for which every write past `blocks` of 512 bytes fails as on a full disk.
fn with_room<'a>(scratch: &'a Scratch, blocks: u32, args: &[&str]) -> Cmd<'a> {
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$ZB\" \"$@\"");
    scratch.bare_sh(&script).arg("sh").args(args)
}

fn used() -> Scratch {
    let scratch = Scratch::new();
    scratch.session(["true"]).run().succeeds();
    scratch
}

#[track_caller]
fn assert_unusable(scratch: &Scratch, next_step: &str) {
    scratch.sh("touch ran").run().exits(125).says(next_step);
    assert!(!scratch.exists("ran"));
    scratch
        .zapbox(["log", "verify"])
        .run()
        .fails()
        .says(next_step);
}

#[test]
fn the_database_and_its_side_files_are_private() {
    let scratch = used();
    let path = |name: &str| scratch.state().join(name);
    let mode = |name| fs::metadata(path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["zapbox.db", "zapbox.db-wal", "zapbox.db-shm"].map(mode),
        [0o600; 3]
    );
    fs::set_permissions(path("zapbox.db"), Permissions::from_mode(0o644)).unwrap();
    assert_whole(&scratch);
    assert_eq!(mode("zapbox.db"), 0o600);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let scratch = used();
    database(&scratch)
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert_unusable(&scratch, "upgrade zapbox");
    let version = database(&scratch).pragma_query_value(None, "user_version", |row| row.get(0));
    assert_eq!(version, Ok(99));
}

#[test]
fn a_corrupt_file_stops_every_session_until_it_is_moved_away() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.fill(b'x'),
        |bytes| bytes.truncate(bytes.len() / 2),
        // The header and the schema stay, so it opens.
        |bytes| {
            for page in bytes.chunks_mut(4096).skip(1) {
                if !page.windows(7).any(|word| word == b"CREATE ") {
                    page.fill(0xff);
                }
            }
        },
    ];
    for damage in damages {
        let scratch = used();
        // Closing it moves all of the log into the file.
        database(&scratch)
            .execute_batch("SELECT 1 FROM ledger")
            .unwrap();
        let path = scratch.state().join("zapbox.db");
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        assert_unusable(&scratch, "move it away");

        scratch
            .bare_sh("mv ~/.local/state/zapbox/zapbox.db* $OUTSIDE")
            .run()
            .succeeds();
        scratch.sh("touch ran").run().succeeds();
    }
}

#[test]
fn no_session_starts_on_a_full_disk() {
    for scratch in [Scratch::new(), used()] {
        let args = ["run", "--", "touch", "ran"];
        with_room(&scratch, 16, &args)
            .run()
            .exits(125)
            .says("has room")
            .never_says("move it away");
        assert!(!scratch.exists("ran"));
        scratch.zapbox(args).run().succeeds();
        assert_whole(&scratch);
    }
}

#[test]
fn an_approval_that_cannot_be_written_runs_nothing() {
    let scratch = used();
    let mut session = scratch.sh(COMMIT).patient().spawn();
    let probe = session.probe();
    with_room(&scratch, 0, &["approve", &probe.id])
        .run()
        .fails()
        .says("has room");
    assert_eq!((scratch.probes().len(), scratch.commits()), (1, 0));
    scratch.approve(&probe);
    session.finish().succeeds();
    assert_eq!(scratch.commits(), 1);
    assert_whole(&scratch);
}

#[test]
fn a_disk_that_fills_during_a_session_denies_what_would_ask() {
    let scratch = used();
    let script = format!("echo ready; {AWAIT_GO}; {COMMIT}");
    let mut session = with_room(&scratch, 4096, &["run", "--", "sh", "-c", &script])
        .patient()
        .spawn();
    session.first_line();
    // The session's next write to the database's log now lies past its limit.
    let filler = database(&scratch);
    filler
        .execute_batch("CREATE TABLE filler AS SELECT zeroblob(3000000)")
        .unwrap();
    scratch.write("go", "");
    session.finish().fails().says("has room");
    assert_eq!(scratch.commits(), 0);
    assert_whole(&scratch);
}
