//! The database's format, and opening it.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::{Error, file_error};

/// Entry N takes the format from version N to N+1. A released entry never changes.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        agent TEXT NOT NULL,
        project BLOB NOT NULL,
        status TEXT NOT NULL,
        asks_all INTEGER NOT NULL,
        started INTEGER NOT NULL,
        ended INTEGER,
        exit_status INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE chat_link (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        api_url TEXT NOT NULL,
        bot_id INTEGER NOT NULL,
        bot_name TEXT NOT NULL,
        chat INTEGER,
        owner INTEGER,
        owner_name TEXT,
        is_forum INTEGER,
        code_hash TEXT,
        code_expires INTEGER,
        update_offset INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE link_tries (sender INTEGER PRIMARY KEY, tries INTEGER NOT NULL);
    CREATE TABLE probes (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL,
        rule TEXT NOT NULL,
        digest TEXT NOT NULL,
        asked INTEGER NOT NULL,
        deadline INTEGER NOT NULL,
        outcome TEXT,
        reason TEXT,
        span INTEGER,
        medium TEXT,
        settled INTEGER
    ) WITHOUT ROWID;
    CREATE INDEX waiting_probes ON probes (asked) WHERE outcome IS NULL;
    CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        bot INTEGER NOT NULL,
        chat INTEGER NOT NULL,
        topic INTEGER,
        probe TEXT NOT NULL,
        page INTEGER NOT NULL,
        message INTEGER,
        open INTEGER NOT NULL
    );
    CREATE TABLE buttons (
        data TEXT PRIMARY KEY,
        delivery INTEGER NOT NULL,
        name TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE topics (
        bot INTEGER,
        chat INTEGER,
        session TEXT,
        topic INTEGER,
        PRIMARY KEY (bot, chat, session)
    ) WITHOUT ROWID;
    CREATE TABLE notices (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session TEXT NOT NULL,
        for_phone INTEGER NOT NULL,
        text TEXT NOT NULL
    );
    CREATE TABLE refusals (
        session TEXT NOT NULL,
        what TEXT NOT NULL,
        path BLOB NOT NULL,
        count INTEGER NOT NULL
    );
    CREATE TABLE observations (
        session TEXT NOT NULL,
        rule TEXT NOT NULL,
        digest TEXT NOT NULL,
        seen INTEGER NOT NULL
    );
"];

/// Whoever opens the database first reads all of its log, so the log is kept short.
const LONGEST_LOG: u64 = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub fn open(path: &Path) -> Result<Connection, Error> {
    let failed = |cause| Error::Open {
        path: path.to_owned(),
        cause,
    };
    // SQLite gives its side files the database's mode.
    if !path.exists() {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .map_err(file_error(path))?;
    }
    let db = Connection::open(path).map_err(failed)?;
    db.busy_timeout(LONGEST_WAIT).map_err(failed)?;
    // A checkpoint at every close would put two disk flushes into every run.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .map_err(failed)?;
    db.pragma_update(None, "synchronous", "NORMAL")
        .map_err(failed)?;
    let found = version(&db).map_err(failed)?;
    if found > MIGRATIONS.len() {
        return Err(Error::Newer {
            path: path.to_owned(),
            found,
        });
    }
    if found < MIGRATIONS.len() {
        // Changing the journal mode does not wait for other connections, so they queue here.
        let folder = path.parent().unwrap_or(path);
        let _turn = File::open(folder)
            .and_then(|turn| turn.lock().map(|()| turn))
            .map_err(file_error(folder))?;
        migrate(&db).map_err(failed)?;
    }
    if fs::metadata(path.with_extension("db-wal")).is_ok_and(|log| log.len() > LONGEST_LOG) {
        shorten_log(&db).map_err(failed)?;
    }
    Ok(db)
}

fn version(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        .map(|version| version as usize)
}

fn migrate(db: &Connection) -> rusqlite::Result<()> {
    let found = version(db)?;
    if found == 0 {
        db.pragma_update(None, "journal_mode", "WAL")?;
    }
    for (from, migration) in MIGRATIONS.iter().enumerate().skip(found) {
        db.execute_batch(&format!(
            "BEGIN IMMEDIATE; {migration} PRAGMA user_version = {}; COMMIT;",
            from + 1
        ))?;
    }
    Ok(())
}

/// Gives way at once to other sessions: a later run will try again.
fn shorten_log(db: &Connection) -> rusqlite::Result<()> {
    db.busy_timeout(Duration::ZERO)?;
    let _ = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
    db.busy_timeout(LONGEST_WAIT)
}
