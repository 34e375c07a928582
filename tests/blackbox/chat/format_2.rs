//! A linked chat and its conversations, as the last release that wrote store format 2 left them.

use std::{env, fs};

use rusqlite::Connection;
use rusqlite::types::Value;
use zapbox_test_support::telegram::{ChatKind, Fault, OWNER, Telegram};
use zapbox_test_support::{AGENT, Chat, Scratch, hand_over, wait_until};

use crate::common::COMMIT;
use crate::ledger::store::{assert_whole, database};

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/fixtures/format-2/zapbox.db"
);

/// The first column of each row, with numbers as text.
fn column(database: &Connection, sql: &str) -> Vec<String> {
    let mut query = database.prepare(sql).unwrap();
    let values = query.query_map([], |row| row.get(0)).unwrap();
    let text = |value| match value {
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => text,
        other => format!("{other:?}"),
    };
    values.map(|value| text(value.unwrap())).collect()
}

#[test]
#[ignore = "makes the fixture, with the zapbox that ZAPBOX_FORMAT_2 names"]
fn make_the_fixture() {
    let scratch = Scratch::new();
    fs::remove_file(scratch.binary()).unwrap();
    fs::copy(env::var_os("ZAPBOX_FORMAT_2").unwrap(), scratch.binary()).unwrap();
    let observed = "[rules]\nnever = [{ rule = 'git tag', observe = true }]";
    let chat = Chat::configured(&scratch, ChatKind::Forum, observed);
    let (telegram, database) = (&chat.telegram, database(&scratch));
    telegram.lift_rate_limits();
    let first = chat.start("name=first probe=no");
    let prompt = first.send(&format!("run {COMMIT}\nrun git tag v1\nsay all is over"));
    telegram.owner().tap(&first.probe_after(&prompt), "Approve");
    first.after(&prompt, "all is over");
    chat.start("name=second probe=yes").ask("/stop", "Stopped");
    chat.main().ask("/idle 5", "5 h");
    // An answer, a remark and a message of the owner's are on their way when `serve` ends.
    telegram.keep_failing("sendMessage", Fault::BadGateway);
    telegram.keep_failing("getFile", Fault::Hang);
    first.send("say the unsent answer");
    chat.main().send("/sessions");
    wait_until("the answer waits", || {
        column(&database, "SELECT 1 FROM posts WHERE kind = 'answer'").len() == 1
    });
    first
        .owner()
        .send_document("notes.txt", b"notes", "the unread prompt");
    telegram.wait_until_read();
    drop(chat);
    scratch.zapbox(["sessions"]).run().succeeds();

    assert_eq!(column(&database, "PRAGMA user_version"), ["2"]);
    assert_eq!(column(&database, "PRAGMA wal_checkpoint(TRUNCATE)"), ["0"]);
    fs::copy(scratch.state().join("zapbox.db"), FIXTURE).unwrap();
}

fn installed() -> (Scratch, Connection) {
    let scratch = Scratch::new();
    scratch.write(
        scratch.state().join("zapbox.db"),
        fs::read(FIXTURE).unwrap(),
    );
    let database = database(&scratch);
    assert_eq!(column(&database, "PRAGMA user_version"), ["2"]);
    hand_over(scratch.state());
    (scratch, database)
}

#[test]
fn every_value_but_the_digests_is_kept() {
    let (scratch, database) = installed();
    let values = |table: &str, name: &str| {
        let mut values = column(&database, &format!("SELECT {name} FROM {table}"));
        values.sort();
        values
    };
    let mut before = Vec::new();
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    for table in column(&database, tables) {
        for name in column(
            &database,
            &format!("SELECT name FROM pragma_table_info('{table}')"),
        ) {
            let new_name = match (&*table, &*name) {
                // The next test has a message's body obeyed.
                (_, "digest" | "seen" | "body") | ("chat_link", "id") | ("refusals", _) => continue,
                (_, "is_forum") => "has_topics",
                (_, "update_offset") => "cursor",
                _ => &name,
            };
            before.push((table.clone(), new_name.to_owned(), values(&table, &name)));
        }
    }

    let link = &scratch.json(&["medium", "list"])[0];
    assert!(link["owner"] == OWNER && link["forum"] == true, "{link}");
    assert_eq!(column(&database, "PRAGMA user_version"), ["3"]);
    assert_eq!(column(&database, "PRAGMA integrity_check"), ["ok"]);
    for (table, name, expected) in before {
        assert_eq!(values(&table, &name), expected, "{table}.{name}");
    }
    assert_whole(&scratch);
}

#[test]
fn the_link_and_its_conversations_carry_on() {
    let (scratch, database) = installed();
    let telegram = Telegram::new(&scratch, ChatKind::Forum);
    telegram.lift_rate_limits();
    let sql =
        "SELECT topic FROM topics JOIN conversations ON id = topics.session WHERE name = 'first'";
    let topic: i64 = column(&database, sql)[0].parse().unwrap();
    // This uses up the ids that the fixture's messages had, and one of them is its topic's.
    (0..100).for_each(|_| _ = telegram.owner().open_topic("a topic"));
    let project = scratch.project().display().to_string();
    let moved = format!(
        "UPDATE chat_link SET api_url = '{}', update_offset = 0;
         UPDATE conversations SET project = CAST('{project}' AS BLOB);
         UPDATE inbox SET body = json_set(body, '$.date', 1) WHERE json_valid(body);",
        telegram.url()
    );
    database.execute_batch(&moved).unwrap();
    scratch.write(scratch.state().join("chat-token"), telegram.token());
    scratch.scripted_agent(AGENT, &[]);

    let _serve = scratch
        .zapbox(["serve"])
        .env("SCRIPTED_API_KEY", Chat::KEY)
        .spawn();
    telegram.wait_for_text("first, ");
    telegram.owner().in_topic(topic).send("say once more");
    for text in [
        "the unsent answer",
        "\"the unread prompt\" was sent",
        "once more",
    ] {
        assert_eq!(telegram.wait_for_text(text).thread, Some(topic), "{text}");
    }
    telegram.owner().send("/idle");
    telegram.wait_for_text("5 h");
}

#[test]
fn the_digests_leave_the_disk_even_if_a_reader_delays_that() {
    let (scratch, reader) = installed();
    // One that was deleted lies in free pages, and in the log.
    let deleted = "INSERT INTO observations SELECT '', '', printf('%.9000c', 'f'), 1;
        DELETE FROM observations WHERE session = '';";
    reader.execute_batch(deleted).unwrap();
    let mut digests = column(
        &reader,
        "SELECT digest FROM probes UNION SELECT digest FROM observations",
    );
    digests.push("f".repeat(64));
    assert_eq!(digests.len(), 3);
    // Another process reads the files, since closing one here would give up the reader's locks.
    let is_on_disk = |digest: &String| {
        let found = scratch.bare(["grep", "-rl", digest]).arg(scratch.state());
        !found.run().stdout.is_empty()
    };
    assert!(digests.iter().all(is_on_disk));

    reader.execute_batch("BEGIN").unwrap();
    column(&reader, "SELECT 1 FROM probes");
    scratch.zapbox(["sessions"]).run().succeeds();
    reader.execute_batch("COMMIT").unwrap();
    scratch.zapbox(["sessions"]).run().succeeds();
    assert!(!digests.iter().any(is_on_disk));
}
