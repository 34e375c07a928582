//! Looking at the store without making, upgrading or changing it.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, ffi};

use crate::schema::FORMAT;
use crate::{Error, Store, file_error};

const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub enum Inspected {
    Absent,
    /// In this earlier format, which the next [`Store::open`] upgrades.
    Older(usize),
    /// It refuses every write.
    Current(Store),
}

impl Store {
    /// Reads the whole database, and fails if it is damaged or from a newer zapbox.
    pub fn inspect(folder: &Path) -> Result<Inspected, Error> {
        let path = folder.join("zapbox.db");
        if !path.try_exists().map_err(file_error(&path))? {
            return Ok(Inspected::Absent);
        }
        let (db, found) = read(&path).map_err(|cause| Error::Open {
            path: path.clone(),
            cause,
        })?;
        match found {
            FORMAT => Ok(Inspected::Current(Store::with(db, folder))),
            ..FORMAT => Ok(Inspected::Older(found)),
            _ => Err(Error::Newer { path, found }),
        }
    }
}

fn read(path: &Path) -> rusqlite::Result<(Connection, usize)> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(LONGEST_WAIT)?;
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        let corrupt = ffi::Error::new(ffi::SQLITE_CORRUPT);
        return Err(rusqlite::Error::SqliteFailure(corrupt, None));
    }
    let format = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?;
    Ok((db, format as usize))
}
