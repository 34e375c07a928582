//! What the file broker and its judge say to each other. Only Linux has the broker.

mod actor;
mod change;
mod read;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use actor::{Actor, Ancestor};
pub use change::{Before, Change, Effect, FileGate, Kind, MAKE_FOLDER, Question, Review};
pub use read::{Read, ReadGate, View};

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
    /// Whether every open for reading is brokered too.
    pub reads: bool,
    /// The write roots that stay directly writable: temp, the private home and the cache.
    pub direct: Vec<PathBuf>,
    pub home: Home,
    /// Folders that all programs use, where a session may change only what it made.
    pub shared: Vec<PathBuf>,
    /// The list of what this project's sessions made there.
    pub made: PathBuf,
    pub journal: PathBuf,
    /// For the monitor to make once the tree is gone, if the supervisor has died.
    pub tombstone: PathBuf,
}

/// What the broker has to know of the private home. Only a session that races the broker gets round
/// any of this, and then within its own home.
#[derive(Clone, Debug, Default)]
pub struct Home {
    pub path: PathBuf,
    /// The visible names that it has of its own. No other can be made or removed there, since the
    /// owner would look for it in the real home.
    pub visible: Vec<PathBuf>,
    /// Its links to what the session may write, and where each leads. They cannot be replaced.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Its parts that are reviewed and journaled, as the project is.
    pub journaled: Vec<PathBuf>,
}
