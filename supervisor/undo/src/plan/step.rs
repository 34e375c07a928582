//! What an undo does to one path, or why it leaves it.

use std::path::{Path, PathBuf};

use crate::disk::{Shape, Stamp};
use crate::version::Version;

#[derive(Clone, Default)]
pub struct Step {
    /// Where it is now, and where it will be.
    pub at: PathBuf,
    pub to: PathBuf,
    pub now: Version,
    pub then: Version,
    /// Whether it is renamed, as against lying in a folder that is.
    pub moves: bool,
    /// False if only its name, mode, time or other names differ.
    pub content_differs: bool,
    /// Whether all that is there now is the session's work.
    pub is_sessions: bool,
    pub role: Role,
    pub held: Option<Held>,
    /// For a path that stays, what the session changed in it, where that is known.
    pub own_change: Option<(Version, Version)>,
    pub(super) key: PathBuf,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// The session made it in a tool's own folder.
    Built,
    /// A ref, a reflog or an index, which git's own lock protects.
    GitState,
    /// It is removed last, once nothing names it.
    GitObject,
    /// Any other file of git's that is not worth a line.
    GitOther,
}

/// Why a path is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    ChangedSince,
    Shared,
    Unknown,
    Unsaved,
    Damaged,
    Socket,
    NotEmpty,
    PlaceTaken,
    InUse,
    Together,
    OthersWork,
}

impl Held {
    pub fn why(self) -> &'static str {
        match self {
            Held::ChangedSince => "someone else has changed it since",
            Held::Shared => "someone else wrote it while the session had it open",
            Held::Unknown => "the session was killed, and this may be someone else's change",
            Held::Unsaved => "it changed without a copy being kept",
            Held::Damaged => "its record in the journal is damaged",
            Held::Socket => "only its program can make a socket again",
            Held::NotEmpty => "it holds something that stays",
            Held::PlaceTaken => "something that stays has taken its old place",
            Held::InUse => "a program has it open; close that and undo again",
            Held::Together => "it belongs with a file that cannot be restored",
            Held::OthersWork => "it holds someone else's work",
        }
    }

    pub fn yields_to_force(self) -> bool {
        matches!(self, Held::ChangedSince | Held::Shared | Held::Unknown)
    }
}

impl Step {
    pub(super) fn removal(path: &Path, now: Version, role: Role) -> Step {
        Step {
            at: path.to_owned(),
            to: path.to_owned(),
            now,
            content_differs: true,
            role,
            ..Step::default()
        }
    }

    /// Whether what is there now must go before anything can take its place.
    pub fn removes(&self) -> bool {
        !self.now.stamp.is_absent() && self.now.stamp.shape() != self.then.stamp.shape()
    }

    pub(super) fn removes_a_folder(&self) -> bool {
        self.removes() && self.now.stamp.shape() == Shape::Folder
    }

    /// Whether it was a file with several names.
    pub fn had_twins(&self) -> bool {
        self.then.stamp.shape() == Shape::File && self.then.stamp.links > 1
    }

    /// Whether it had one name, and `now` is another file, which has several.
    pub fn needs_own_file(&self, now: &Stamp) -> bool {
        let then = self.then.stamp;
        let has_twins = now.shape() == Shape::File && now.links > 1;
        has_twins && then.links == 1 && then.identity != now.identity
    }

    pub(super) fn is_needed(&self) -> bool {
        self.moves
            || self.held.is_some()
            || self.content_differs
            || !self.then.stamp.looks_like(&self.now.stamp)
            || self.needs_own_file(&self.now.stamp)
    }
}
