//! What can go wrong in the store, and what to do about it.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

use crate::Outcome;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {path:?}: {cause}; check that it is yours and that the disk has room")]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot open the database {path:?}: {cause}; {}", next_step(cause))]
    Open {
        path: PathBuf,
        cause: rusqlite::Error,
    },
    #[error("the database failed: {0}; {next}", next = next_step(.0))]
    Database(#[from] rusqlite::Error),
    #[error("{path:?} has format {found}, from a newer zapbox; upgrade zapbox to open it")]
    Newer { path: PathBuf, found: usize },
    #[error("no {kind} has the id {prefix:?}; `zapbox {kind}s` lists them")]
    Unknown { kind: &'static str, prefix: String },
    #[error("more than one {kind} starts with {prefix:?}; give more of the id")]
    Ambiguous { kind: &'static str, prefix: String },
    #[error("probe {id} is no longer waiting: {outcome}")]
    Settled { id: String, outcome: Outcome },
    #[error(
        "this project has no session yet; `zapbox sessions --all` lists those of other projects"
    )]
    NoSession,
    #[error(
        "only a host, a socket or a place to read can be answered always, or a build folder or the removal of a session's own files allowed so, and probe {0} is about something else; use --for session, or `zapbox rule`"
    )]
    NotForAlways(String),
    #[error("session {0} is not running")]
    NotRunning(String),
}

impl Error {
    /// Whether another program holds the database.
    pub fn is_locked(&self) -> bool {
        matches!(self, Error::Database(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }
}

fn next_step(cause: &rusqlite::Error) -> &'static str {
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            "check that the disk with zapbox's state folder has room, and try again"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "close the program that holds zapbox.db locked, and try again"
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "check that zapbox.db and its side files are yours to write, and that the disk has room"
        }
        _ => {
            "if zapbox.db is damaged, move it away with its -wal and -shm files, and zapbox will start a new one"
        }
    }
}
