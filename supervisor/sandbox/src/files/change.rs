//! What the broker tells its judge, and what it may be told back.

use std::path::{Path, PathBuf};

use std::sync::Arc;

use super::{Actor, ReadGate};

/// The verb with which [`FileGate::refused`] tells a new folder from a new file.
pub const MAKE_FOLDER: &str = "make";

/// Who decides about changes inside the boundary, and keeps what they overwrite.
pub trait FileGate: Send + Sync + 'static {
    /// Judges and journals the changes of one call. Nothing else in the session moves meanwhile.
    /// It runs on the broker's thread, which can write only the boundary and the journal.
    fn review(&self, actor: &Actor, changes: &[Change]) -> Review;
    /// Follows every attempt at a call, reviewed or not, before its caller hears the result.
    fn end_call(&self, succeeded: bool);
    /// Whether nothing is kept of this path, so that its file may have a name that is not reviewed.
    fn is_unkept(&self, path: &Path) -> bool;
    /// Whether a file with several names may have one that the session must not change.
    fn has_name_outside(&self, path: &Path, file: Before) -> bool;
    /// Whether the verdict on this file depends on what it will hold.
    fn reads_content(&self, path: &Path) -> bool;
    /// Whether this is build output, whose entries need no review when it moves to more of the same.
    fn is_opaque(&self, folder: &Path) -> bool;
    /// `None` when reading is left to the kernel.
    fn reads(&self) -> Option<Arc<dyn ReadGate>>;
    /// Whether nothing that it has let through is still to be put to the owner.
    fn is_settled(&self) -> bool;
    /// A change outside the boundary was refused.
    fn refused(&self, actor: &Actor, path: &Path, what: &'static str);
}

pub enum Review {
    Go,
    Stop,
    /// Run on a thread that is not confined, while other calls go on. After a yes the changes
    /// are reviewed again, as they are by then.
    Ask(Question),
}

/// Its argument tells whether the caller still waits.
pub type Question = Box<dyn FnOnce(&(dyn Fn() -> bool + Sync)) -> bool + Send>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Absolute, with every link on the way resolved.
    pub path: PathBuf,
    pub effect: Effect,
    pub before: Option<Before>,
    /// A new link's target, or all that a file will hold if its gate reads that and we can know.
    pub content: Option<Vec<u8>>,
    /// The caller can go on unseen: it gets a descriptor that can write, moves the file to where
    /// nothing is reviewed, or binds a socket itself.
    pub opens: bool,
    /// Set for the top of what a rename moves within the brokered folders.
    pub renamed_to: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The name is made, or replaced by a rename.
    Put(Kind),
    /// The content changes in place.
    Write,
    /// Deleted, or moved out of the brokered folders.
    Remove,
    /// Renamed to another brokered path, which has its own `Put`.
    MoveAway,
    /// It gets a second name, through which it could be written.
    Link,
    Mode(u32),
    /// Times, owner or extended attributes.
    Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Before {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    pub links: u64,
    pub device: u64,
    pub inode: u64,
}
