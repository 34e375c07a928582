//! Sessions, probes and the ledger, in SQLite.
//!
//! The store lives in the state folder, which no session can read or write. That is what makes a
//! row in it proof of the owner's answer. The migrations of every table are here, but the chat
//! reads and writes its own tables, through [`Store::db`].

#![forbid(unsafe_code)]

mod error;
mod inspect;
pub mod ledger;
mod lock_wait;
mod notices;
mod observations;
mod outcome;
mod probes;
mod retention;
mod running_session;
mod schema;
mod session_end;
mod sessions;
mod transaction;
mod wakeup;

use std::cell::RefCell;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use sha2::{Digest, Sha256};
use zapbox_base::Clock;

pub use error::Error;
pub use inspect::Inspected;
pub use ledger::{
    Action, Break, Event, Filter, Kind, LedgerEntry, Numbered, Verdict, Verification,
};
pub use lock_wait::{LONGEST_LOCK_WAIT, limit_lock_waits, without_waiting};
pub use notices::Notice;
pub use outcome::{Answer, Medium, Outcome, Span};
pub use probes::{BUILD_FOLDER_SCOPE, NETWORK_RULE, Probe};
pub use retention::{JOURNALS, SPOOL};
pub use running_session::Running;
pub use sessions::{Session, Status};
pub use wakeup::{Wakeup, host_wakeup};

pub struct Store {
    db: Connection,
    folder: PathBuf,
    clock: Clock,
    /// The wakeups to send when the present transaction ends.
    held_wakeups: RefCell<Option<Vec<String>>>,
    /// The session and the rule of each that met a locked database.
    unwritten_observations: RefCell<Vec<(String, String)>>,
}

impl Store {
    /// Opens the store in the state folder, making both if need be.
    pub fn open(folder: &Path) -> Result<Store, Error> {
        for private in [wakeup::FOLDER, probes::FOLDER].map(|name| folder.join(name)) {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&private)
                .map_err(file_error(&private))?;
        }
        if fs::metadata(folder)
            .map_err(file_error(folder))?
            .permissions()
            .mode()
            & 0o077
            != 0
        {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
                .map_err(file_error(folder))?;
        }
        Ok(Store::with(
            schema::open(&folder.join("zapbox.db"))?,
            folder,
        ))
    }

    fn with(db: Connection, folder: &Path) -> Store {
        Store {
            db,
            folder: folder.to_owned(),
            clock: Clock::system(),
            held_wakeups: RefCell::default(),
            unwritten_observations: RefCell::default(),
        }
    }

    /// Deadlines, expiry and retention then go by this clock, and not by the system's.
    pub fn with_clock(self, clock: Clock) -> Store {
        Store { clock, ..self }
    }

    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// For the tables that belong to another crate.
    pub fn db(&self) -> &Connection {
        &self.db
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The one id among `candidates` (an SQL query for ids) that starts with `prefix`.
    fn expand(&self, kind: &'static str, candidates: &str, prefix: &str) -> Result<String, Error> {
        let sql = format!(
            "SELECT id FROM ({candidates}) WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' LIMIT 2"
        );
        let mut query = self.db.prepare(&sql)?;
        let ids = query.query_map([prefix.to_ascii_lowercase()], |row| row.get(0))?;
        let mut ids = ids.collect::<Result<Vec<String>, _>>()?;
        let prefix = prefix.to_owned();
        match (ids.pop(), ids.is_empty()) {
            (Some(id), true) => Ok(id),
            (Some(_), false) => Err(Error::Ambiguous { kind, prefix }),
            (None, _) => Err(Error::Unknown { kind, prefix }),
        }
    }
}

/// A random id for a session or a probe. It names a row and proves nothing.
pub fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// In lower-case hex.
pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File {
        path: path.to_owned(),
        cause,
    }
}

/// Times are stored as milliseconds since 1970.
pub fn to_millis(time: SystemTime) -> i64 {
    let since = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

pub fn from_millis(millis: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.try_into().unwrap_or(0))
}
