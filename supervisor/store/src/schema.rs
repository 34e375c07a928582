//! The database's format, and opening it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::lock_wait::{wait_for_lock, without_waiting};
use crate::{Error, file_error};

/// Migration N takes the format from version N to N+1. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];

pub const FORMAT: usize = MIGRATIONS.len();

/// Whoever opens the database first reads all of its log, so the log is kept short.
/// Shortening it flushes the disk, and this is room for about twenty runs.
const LONGEST_LOG: u64 = 1 << 20;
/// Enough for the ends of the tables and indexes. The default fills with entries that are never read again.
const CACHE_KIB: i32 = 128;

pub fn open(path: &Path) -> Result<Connection, Error> {
    let failed = |cause| Error::Open {
        path: path.to_owned(),
        cause,
    };
    // SQLite gives its side files the database's mode.
    keep_private(path).map_err(file_error(path))?;
    let mut db = Connection::open(path).map_err(failed)?;
    db.busy_handler(Some(wait_for_lock)).map_err(failed)?;
    // A checkpoint at every close would put two disk flushes into every run.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .map_err(failed)?;
    db.pragma_update(None, "synchronous", "NORMAL")
        .map_err(failed)?;
    db.pragma_update(None, "cache_size", -CACHE_KIB)
        .map_err(failed)?;
    let found = version(&db).map_err(failed)?;
    if found > MIGRATIONS.len() {
        return Err(Error::Newer {
            path: path.to_owned(),
            found,
        });
    }
    // This file exists from before a migration until what the migration dropped has been erased.
    let unerased = path.with_extension("db-unerased");
    if found < MIGRATIONS.len() {
        // Changing the journal mode does not wait for other connections, so they queue here.
        let folder = path.parent().unwrap_or(path);
        let _turn = File::open(folder)
            .and_then(|turn| turn.lock().map(|()| turn))
            .map_err(file_error(folder))?;
        let found = version(&db).map_err(failed)?;
        if (1..MIGRATIONS.len()).contains(&found) {
            keep_private(&unerased).map_err(file_error(&unerased))?;
        }
        migrate(&db, found).map_err(failed)?;
    }
    // A reader or a full disk must not keep the store from opening, so a later run tries again.
    // The log is emptied first too: behind a reader, every try would add the whole database to it.
    let vacuum = || without_waiting(|| db.execute_batch("VACUUM")).is_ok();
    if unerased.exists() && empty_log(&db) && vacuum() && empty_log(&db) {
        let _ = fs::remove_file(unerased);
    }
    if fs::metadata(path.with_extension("db-wal")).is_ok_and(|log| log.len() > LONGEST_LOG) {
        empty_log(&db);
    }
    Ok(db)
}

/// Makes the file if need be. One that was copied back from a backup may be open to others.
fn keep_private(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.permissions().mode() & 0o077 == 0 => Ok(()),
        Ok(_) => fs::set_permissions(path, Permissions::from_mode(0o600)),
        Err(_) => File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .map(drop),
    }
}

fn version(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        .map(|version| version as usize)
}

fn migrate(db: &Connection, found: usize) -> rusqlite::Result<()> {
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

/// Returns whether it is empty now. It gives way to other sessions, and a later run will try again.
fn empty_log(db: &Connection) -> bool {
    let is_busy = || db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    without_waiting(is_busy) == Ok(false)
}
