//! The journal of a session's changes, and the diff and undo that are made from it.
//!
//! A [`Journal`] records what each path held before a change and what that change left. It is read
//! back as a [`History`], and a [`Plan`] holds that against the files as they are now.

#![forbid(unsafe_code)]

mod apply;
mod disk;
mod history;
mod journal;
mod journals;
mod plan;
mod record;
pub mod report;
mod restore;
mod version;

use std::io;
use std::path::{Path, PathBuf};

use zapbox_base::Shown;

pub use apply::Outcome;
pub use disk::{is_tools_folder, rename, stamp_of};
pub use history::History;
pub use journal::{Intent, Journal, Unsaved};
pub use journals::Journals;
pub use plan::{Plan, UndoOptions};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", shown(path))]
    File { path: PathBuf, cause: io::Error },
    #[error("the journal of session {0} is from a newer zapbox; upgrade to use it")]
    Newer(String),
    #[error(
        "the journal of session {0} is damaged, and nothing in it can be read; name an earlier session to go on"
    )]
    Unreadable(String),
    #[error("session {0} is still running; let it end, or run `zapbox stop {0}`")]
    Running(String),
    #[error("session {0} has no checkpoint {1}; `zapbox diff {0} --stat` lists them")]
    NoCheckpoint(String, usize),
    #[error("the journal has no change to {}; `zapbox diff --stat` lists what it has", shown(.0))]
    NoChange(PathBuf),
    #[error("{} changed after the preview, so nothing was undone; try again", shown(.0))]
    Stale(PathBuf),
    #[error("git is at work, so nothing was undone; try again, or remove {} if git has died", shown(.0))]
    GitAtWork(PathBuf),
}

/// Names the file that failed, for `map_err`.
fn file_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File {
        path: path.to_owned(),
        cause,
    }
}

fn shown(path: &Path) -> Shown {
    Shown::text(path.as_os_str())
}
