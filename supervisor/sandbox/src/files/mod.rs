//! What the file broker and its judge say to each other. Only Linux has the broker.

mod actor;
mod change;

use std::path::PathBuf;

pub use actor::{Actor, Ancestor};
pub use change::{Before, Change, Effect, FileGate, Kind, Question, Review};

pub use crate::platform::{Areas, Closes, Watch, is_open};

/// How a file may be held open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Writing,
    Any,
}

/// How the broker divides the boundary.
#[derive(Clone, Debug)]
pub struct Brokering {
    /// The write roots that stay directly writable: temp and cache.
    pub direct: Vec<PathBuf>,
    /// Folders that all programs use, where a session may change only what it made.
    pub shared: Vec<PathBuf>,
    /// The list of what this project's sessions made there.
    pub made: PathBuf,
    pub journal: PathBuf,
    /// For the monitor to make once the tree is gone, if the supervisor has died.
    pub tombstone: PathBuf,
}
