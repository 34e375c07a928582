//! Sessions, probes and the ledger, in SQLite.
//!
//! The store lives in the state folder, which no session can read or write. That is what makes a
//! row in it proof of the owner's answer. The migrations of every table are here, but the chat
//! reads and writes its own tables, through [`Store::execute`] and its like.

#![forbid(unsafe_code)]

mod error;
pub mod ledger;
mod lock_wait;
mod notices;
mod observations;
mod openings;
mod outcome;
mod probes;
mod retention;
mod running_session;
mod schema;
mod session_end;
mod sessions;
mod sql;
mod usage;
mod wakeup;

use std::cell::RefCell;
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::Connection;
use sha2::{Digest, Sha256};
use zapbox_base::Clock;

pub use error::Error;
pub use ledger::{
    Action, Break, Event, Filter, Kind, LedgerEntry, Numbered, Verdict, Verification,
};
pub use lock_wait::{LONGEST_LOCK_WAIT, limit_lock_waits, without_waiting};
pub use notices::Notice;
pub use openings::OpeningReply;
pub use outcome::{Answer, Medium, Outcome, Span};
pub use probes::{BUILD_FOLDER_SCOPE, NETWORK_RULE, Probe};
pub use retention::{ForgetAlso, JOURNALS};
pub use running_session::Running;
pub use schema::Inspected;
pub use sessions::{Session, Status};
pub use usage::{Tokens, Used};
pub use wakeup::Wakeup;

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
        make_private_folder(&folder.join(wakeup::FOLDER))?;
        make_private_folder(&folder.join(probes::FOLDER))?;
        schema::close_to_others(folder, 0o700).map_err(file_error(folder))?;
        let db = schema::open(&folder.join(schema::FILE))?;
        Ok(Store::with(db, folder))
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

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The one `kind` (a probe or a session) whose id starts with `prefix`. Those that meet the
    /// condition `preferred` are looked at first.
    fn find(&self, kind: &'static str, preferred: &str, prefix: &str) -> Result<String, Error> {
        self.close_crashed()?;
        let prefix = prefix.to_owned();
        for condition in [preferred, "true"] {
            let sql = format!(
                "SELECT id FROM {kind}s WHERE {condition} AND id >= ?1 AND id < ?1 || '~' AND ?1 != '' LIMIT 2"
            );
            match &self.column::<String>(&sql, [prefix.to_ascii_lowercase()])?[..] {
                [] => {}
                [id] => return Ok(id.clone()),
                _ => return Err(Error::Ambiguous { kind, prefix }),
            }
        }
        Err(Error::Unknown { kind, prefix })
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

/// Makes a folder, and those above it, for the owner alone.
pub fn make_private_folder(path: &Path) -> Result<(), Error> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(file_error(path))
}

/// Opens a file to append to or to lock. A new one is for the owner alone.
pub fn open_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.append(true).create(true).mode(0o600).open(path)
}

/// As [`open_private_file`], but it fails if anything has the name already.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create_new(true).mode(0o600).open(path)
}

pub fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File {
        path: path.to_owned(),
        cause,
    }
}

/// Times are stored as milliseconds since 1970.
pub fn to_millis(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

pub fn from_millis(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.try_into().unwrap_or(0))
}
