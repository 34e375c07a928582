//! The database's format, and opening it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, ffi};

use crate::lock_wait::{wait_for_lock, without_waiting};
use crate::{Error, Store, file_error, open_private_file};

pub const FILE: &str = "zapbox.db";

/// Migration N takes the format from version N to N+1. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];

const FORMAT: usize = MIGRATIONS.len();

/// Whoever opens the database first reads all of its log, so the log is kept short.
/// Shortening it flushes the disk, and this is room for about twenty runs.
const LONGEST_LOG: u64 = 1 << 20;
/// Enough for the ends of the tables and indexes. The default fills with entries that are never read again.
const CACHE_KIB: i32 = 128;

pub enum Inspected {
    Absent,
    /// In this earlier format, which the next [`Store::open`] upgrades.
    Older(usize),
    /// It refuses every write.
    Current(Store),
}

impl Store {
    /// Reads the whole database without making, upgrading or changing it. Fails if it is damaged
    /// or from a newer zapbox.
    pub fn inspect(folder: &Path) -> Result<Inspected, Error> {
        let path = &folder.join(FILE);
        if !path.try_exists().map_err(file_error(path))? {
            return Ok(Inspected::Absent);
        }
        let db = connect_and_check(path).map_err(open_error(path))?;
        Ok(match format_of(&db, path)? {
            FORMAT => Inspected::Current(Store::with(db, folder)),
            older => Inspected::Older(older),
        })
    }
}

pub fn open(path: &Path) -> Result<Connection, Error> {
    // SQLite gives its side files the database's mode.
    keep_private(path).map_err(file_error(path))?;
    let db = connect(path).map_err(open_error(path))?;
    // This file exists from before a migration until what the migration dropped has been erased.
    let unerased = path.with_extension("db-unerased");
    if format_of(&db, path)? < FORMAT {
        // Changing the journal mode does not wait for other connections, so they queue here.
        let folder = path.parent().unwrap_or(path);
        let _turn = File::open(folder)
            .and_then(|turn| turn.lock().map(|()| turn))
            .map_err(file_error(folder))?;
        let found = format_of(&db, path)?;
        if (1..FORMAT).contains(&found) {
            keep_private(&unerased).map_err(file_error(&unerased))?;
        }
        migrate(&db, found).map_err(open_error(path))?;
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

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut db = Connection::open(path)?;
    db.busy_handler(Some(wait_for_lock))?;
    // A checkpoint at every close would put two disk flushes into every run.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.pragma_update(None, "synchronous", "NORMAL")?;
    db.pragma_update(None, "cache_size", -CACHE_KIB)?;
    Ok(db)
}

fn connect_and_check(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(Duration::from_secs(5))?;
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    let corrupt = rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), None);
    (verdict == "ok").then_some(db).ok_or(corrupt)
}

/// Fails for the format of a newer zapbox.
fn format_of(db: &Connection, path: &Path) -> Result<usize, Error> {
    let found = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    let (found, path) = (found.map_err(open_error(path))? as usize, path.to_owned());
    (found <= FORMAT)
        .then_some(found)
        .ok_or(Error::Newer { path, found })
}

fn open_error(path: &Path) -> impl FnOnce(rusqlite::Error) -> Error {
    let path = path.to_owned();
    |cause| Error::Open { path, cause }
}

/// Makes the file if need be.
fn keep_private(path: &Path) -> io::Result<()> {
    match path.exists() {
        true => close_to_others(path, 0o600),
        false => open_private_file(path).map(drop),
    }
}

/// Sets `mode` if others have any right, as they may to what was copied back from a backup.
pub fn close_to_others(path: &Path, mode: u32) -> io::Result<()> {
    match fs::metadata(path)?.permissions().mode() & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(path, Permissions::from_mode(mode)),
    }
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
