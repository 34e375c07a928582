//! `zapbox diff` and `zapbox undo`: a session's journal, held against the files as they are now.

mod apply;
mod author;
mod diff;
mod leftovers;
mod repositories;
mod steps;
mod view;

use std::path::{Path, PathBuf};

use zapbox_policy::Shown;
use zapbox_store::journal::History;

use crate::config::current_project;
use crate::{Error, Folders, open_store, say};
pub use diff::diff;
use steps::Steps;

pub struct Request {
    pub session: Option<String>,
    /// Also undo what someone else has changed since, or may have.
    pub force: bool,
    /// 0 is the start of the session.
    pub checkpoint: usize,
    /// Empty for all.
    pub paths: Vec<PathBuf>,
}

/// Previews an undo, and performs it if `confirm` agrees. Returns whether nothing was left out.
pub fn undo(
    request: &Request,
    confirm: impl FnOnce(String) -> Result<(), Error>,
) -> Result<bool, Error> {
    let folders = Folders::find()?;
    let history = find(&folders, request.session.as_deref())?;
    let id = &history.id;
    let later = later(&folders, &history);
    let mut undos = later.iter().filter(|it| it.undoes.as_ref() == Some(id));
    let unfinished = undos.next().filter(|undo| !undo.is_finished);
    if let Some(History { id, .. }) = [Some(&history), unfinished]
        .into_iter()
        .flatten()
        .find(|history| history.is_being_written())
    {
        return Err(Error::Undo(format!(
            "session {id} is still running; let it end, or run `zapbox stop {id}`"
        )));
    }
    require_checkpoint(&history, request.checkpoint)?;
    let mut steps = Steps::find(&history, &later, request)?;
    repositories::protect(&mut steps, &history, &later, request.force)?;
    leftovers::settle(&mut steps, &history, &folders, request.force)?;
    view::preview(&history, &steps, request.checkpoint);
    let left = steps.all.iter().filter(|step| step.held.is_some()).count();
    let count = steps.all.len() - left;
    if count == 0 {
        say(match left {
            0 => "nothing to undo",
            _ => "nothing was undone",
        });
        return Ok(left == 0);
    }
    confirm(format!("Undo the changes to {}?", view::paths(count)))?;
    let failed = apply::apply(&steps, &history, unfinished, &folders, request.force)?;
    Ok(left + failed == 0)
}

/// The journal of the session that `prefix` names, or of the latest here that changed something.
fn find(folders: &Folders, prefix: Option<&str>) -> Result<History, Error> {
    let store = open_store()?;
    let why = "or its journal has expired (`undo.keep`), or it ran without the file broker";
    if let Some(prefix) = prefix {
        let id = store.find_session(prefix)?;
        return History::of(&folders.state, &id)?
            .ok_or_else(|| Error::NoChanges(format!("session {id} changed nothing, {why}")));
    }
    let project = current_project(folders)?;
    // An undo is passed over, or asking twice would bring the changes back.
    for heading in History::headings(&folders.state) {
        if heading.project == project
            && heading.undoes.is_none()
            && let Some(history) = History::of(&folders.state, &heading.id)?
            && steps::changed_something(&history)
        {
            return Ok(history);
        }
    }
    Err(Error::NoChanges(format!(
        "no session in {} has changed anything, {why}",
        shown(&project)
    )))
}

fn require_checkpoint(history: &History, checkpoint: usize) -> Result<(), Error> {
    let id = &history.id;
    if checkpoint > history.checkpoints.len() {
        return Err(Error::Undo(format!(
            "session {id} has no checkpoint {checkpoint}; `zapbox diff {id} --stat` lists them"
        )));
    }
    Ok(())
}

/// The undos that came after a session, newest first.
fn later(folders: &Folders, history: &History) -> Vec<History> {
    let headings = History::headings(&folders.state).into_iter();
    headings
        .filter(|heading| heading.undoes.is_some() && heading.started > history.started)
        .filter_map(|heading| History::of(&folders.state, &heading.id).ok()?)
        .collect()
}

fn shown(path: &Path) -> Shown {
    Shown::text(path.as_os_str())
}

/// For `map_err`.
fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Undo(format!("cannot look at {}: {cause}", shown(path)))
}
