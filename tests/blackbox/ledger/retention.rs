//! What `ledger.keep` removes, and what it leaves.

use zapbox_chat::tables::{posts, spool};
use zapbox_store::{Break, Event};
use zapbox_test_support::{Answer, Scratch, hand_over};

use crate::common::COMMIT;
use crate::ledger::store::{DAY, assert_broken, assert_whole, database, events, plant, store};

fn keeping_ten_days() -> Scratch {
    let scratch = Scratch::new();
    scratch.configure("[ledger]\nkeep = \"240h\"\n");
    scratch
}

fn column(scratch: &Scratch, sql: &str) -> Vec<String> {
    let database = database(scratch);
    let mut query = database.prepare(sql).unwrap();
    let values = query.query_map([], |row| row.get(0)).unwrap();
    values.map(Result::unwrap).collect()
}

#[test]
fn old_entries_go_and_leave_a_record_in_a_chain_that_verifies() {
    let scratch = keeping_ten_days();
    plant(&store(&scratch), 5, DAY * 20);
    plant(&store(&scratch), 3, DAY * 9);
    for _ in 0..2 {
        scratch.session(["true"]).run().succeeds();
    }
    assert_whole(&scratch);
    let planted = "SELECT seq || '' FROM ledger WHERE session = 'abc'";
    assert_eq!(column(&scratch, planted), ["6", "7", "8"]);
    let prunings = events(&scratch)
        .into_iter()
        .filter_map(|event| match event {
            Event::Pruned {
                entries, through, ..
            } => Some((entries, through)),
            _ => None,
        });
    assert_eq!(Vec::from_iter(prunings), [(5, 5)]);

    database(&scratch)
        .execute("DELETE FROM ledger WHERE seq = 6", [])
        .unwrap();
    assert_broken(&scratch, 6, Break::Removed, "the new front");
}

#[test]
fn an_entry_made_to_look_old_is_not_pruned() {
    let scratch = keeping_ten_days();
    plant(&store(&scratch), 2, DAY * 20);
    plant(&store(&scratch), 2, DAY);
    database(&scratch)
        .execute("UPDATE ledger SET time = 1 WHERE seq = 3", [])
        .unwrap();
    scratch.session(["true"]).run().succeeds();
    assert_broken(&scratch, 3, Break::Changed, "an aged entry");
    assert_eq!(column(&scratch, "SELECT min(seq) || '' FROM ledger"), ["3"]);
}

#[test]
fn an_old_session_goes_with_its_rows_unless_it_can_still_be_undone() {
    let scratch = keeping_ten_days();
    let script = format!("touch $OUTSIDE/file; {COMMIT}");
    scratch.sh("echo new >file").run().succeeds();
    for _ in 0..2 {
        scratch.sh(&script).answering(Answer::Deny).exits(126);
    }
    let ids = column(&scratch, "SELECT id FROM sessions ORDER BY started");
    let age = "UPDATE sessions SET ended = 1 WHERE id != ?1";
    database(&scratch).execute(age, [&ids[2]]).unwrap();
    let rows = "INSERT INTO observations SELECT id, 'rule' FROM sessions;
        INSERT INTO notices SELECT NULL, id, 0, 'text' FROM sessions;
        INSERT INTO usage SELECT id, 'model', 0, 1, 0, 0, 1, NULL, NULL FROM sessions;
        INSERT INTO topics SELECT 1, 1, id, 1 FROM sessions;
        INSERT INTO deliveries SELECT NULL, 1, 1, NULL, id, 0, 1, 0 FROM probes;
        INSERT INTO buttons SELECT id, id, 'approve' FROM deliveries;";
    database(&scratch).execute_batch(rows).unwrap();

    scratch.session(["true"]).run().succeeds();
    for table in ["probes", "observations", "notices", "topics", "usage"] {
        let left = column(&scratch, &format!("SELECT session FROM {table}"));
        assert!(!left.contains(&ids[1]) && left.contains(&ids[2]), "{table}");
    }
    assert_eq!(column(&scratch, "SELECT probe FROM deliveries").len(), 1);
    assert_eq!(column(&scratch, "SELECT name FROM buttons").len(), 1);
    assert!(!column(&scratch, "SELECT id FROM sessions").contains(&ids[1]));
    scratch.zapbox(["undo", &ids[0], "--yes"]).run().succeeds();
    assert!(!scratch.exists("file"));
}

#[test]
fn only_a_conversation_closed_long_ago_loses_its_posts_and_files() {
    let scratch = keeping_ten_days();
    let store = store(&scratch);
    let rows = "INSERT INTO sessions VALUES ('old', 'codex', x'2f', 'ended', 0, 1, 1, 0);
        INSERT INTO conversations (id, is_open, active, bot, chat, agent, project, asks_all, verbosity, approve)
        SELECT *, 1, 1, 'codex', x'2f', 0, 'trace', '[]'
        FROM (VALUES ('old', 0, 1), ('open', 1, 1), ('recent', 0, unixepoch() * 1000));";
    database(&scratch).execute_batch(rows).unwrap();
    let files = ["old", "open", "recent"].map(|id| {
        posts::add_document(&store, id, "report.txt", "file").unwrap();
        scratch.write(spool::folder(&store, id).unwrap().join("file"), "text")
    });
    hand_over(scratch.state());

    scratch.session(["true"]).run().succeeds();
    assert_eq!(files.map(|file| file.exists()), [false, true, true]);
    let posts = column(&scratch, "SELECT conversation FROM posts ORDER BY id");
    assert_eq!(posts, ["open", "recent"]);
}
