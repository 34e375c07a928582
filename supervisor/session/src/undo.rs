//! `zapbox diff` and `zapbox undo`: choosing the session, and recording the undo as one.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use zapbox_base::paths::without_dots;
use zapbox_base::{Context, Folders, Shown};
use zapbox_store::Store;
use zapbox_undo::{History, Journals, Plan, UndoOptions, report};

use crate::Error;

/// Which changes are meant.
pub struct Selection {
    pub session: Chosen,
    /// 0 is the start of the session.
    pub checkpoint: usize,
    /// Absolute. Empty for all.
    pub paths: Vec<PathBuf>,
}

pub enum Chosen {
    /// An id, or a unique prefix of one.
    Id(String),
    /// The latest that changed something in this project.
    LatestIn(PathBuf),
}

/// A diff, or what an undo would do. All of its text is safe to show.
#[derive(Clone, PartialEq)]
pub struct Report {
    /// The session and its checkpoints.
    pub heading: Vec<String>,
    pub lines: Vec<String>,
    /// How many paths an undo would change.
    pub changes: usize,
    /// Whether nothing is left out.
    pub is_whole: bool,
}

/// How an undo that was begun has ended.
pub struct Undone {
    pub lines: Vec<String>,
    pub is_whole: bool,
}

/// What an undo would take back. Once `room` bytes are filled, the lines of further files are left out.
pub fn diff(context: &Context, selection: &Selection, room: usize) -> Result<Report, Error> {
    let history = selection.history(&context.folders)?;
    let mut options = selection.options();
    options.is_diff = true;
    let plan = Plan::new(context, &history, &options)?;
    Ok(Report::new(&history, &plan, report::diff(&plan, room)))
}

/// Shows `confirm` the preview, and performs the undo if it agrees. `progress` hears how many paths
/// are done, and of how many.
pub fn undo(
    context: &Context,
    selection: &Selection,
    force: bool,
    confirm: impl FnOnce(&Report) -> bool,
    mut progress: impl FnMut(usize, usize),
) -> Result<Option<Undone>, Error> {
    let history = selection.history(&context.folders)?;
    let mut options = selection.options();
    options.force = force;
    let plan = Plan::new(context, &history, &options)?;
    let preview = Report::new(&history, &plan, report::preview(&plan));
    if !confirm(&preview) {
        return Ok(None);
    }
    let (id, project) = (zapbox_store::new_id(), history.project());
    let begin = || -> Result<_, Error> {
        let store = Store::open(&context.folders.state)?;
        let start = zapbox_store::Event::unconfined_start("undo", project);
        let wakeup = store.begin_session(&id, "undo", project, false, start)?;
        let journal = Journals(context.folders.journals()).create_for_undo(&id, &plan)?;
        Ok((store, wakeup, journal))
    };
    // A session that filled the disk is one that most needs undoing.
    let begun = match begin() {
        Ok(begun) => Some(begun),
        Err(_) if force || plan.frees_space => None,
        Err(cause) => {
            let advice = "so nothing was undone; --force goes on without a way back";
            return Err(Error::Undo(format!("{cause}, {advice}")));
        }
    };
    let journal = begun.as_ref().map(|(_, _, journal)| journal);
    let outcome = plan.apply(journal, |done| progress(done, preview.changes));
    let is_done = outcome.as_ref().is_ok_and(|it| it.failed.is_empty());
    let is_recorded = begun.is_some_and(|(store, _wakeup, journal)| {
        journal.finish().is_ok() & store.end_session(&id, u8::from(!is_done), None).is_ok()
    });
    let outcome = outcome?;
    let failure = |(path, cause): &(PathBuf, _)| {
        format!("cannot undo {}: {cause}", report::name(path, &history))
    };
    let mut lines = Vec::from_iter(outcome.failed.iter().map(failure));
    let undid = format!("undid the changes to {}", report::paths(outcome.undone));
    lines.push(match is_recorded && !plan.frees_space {
        true => format!("{undid}; `zapbox undo {id}` brings them back"),
        false => format!("{undid}; this undo cannot itself be undone"),
    });
    let is_whole = is_done && preview.is_whole;
    Ok(Some(Undone { lines, is_whole }))
}

impl Report {
    fn new(history: &History, plan: &Plan, lines: Vec<String>) -> Report {
        Report {
            heading: report::heading(history, &TimeZone::system()),
            lines,
            changes: plan.changes(),
            is_whole: plan.is_whole(),
        }
    }

    /// What to ask before the undo.
    pub fn question(&self) -> String {
        format!("Undo the changes to {}?", report::paths(self.changes))
    }
}

impl Selection {
    fn history(&self, folders: &Folders) -> Result<History, Error> {
        let journals = Journals(folders.journals());
        let (history, none) = match &self.session {
            Chosen::Id(prefix) => {
                // A whole id needs no database, which a full disk may keep from opening.
                let id = match journals.ids().contains(prefix) {
                    true => prefix.clone(),
                    false => Store::open(&folders.state)?.find_session(prefix)?,
                };
                (journals.read(&id)?, format!("session {id} changed nothing"))
            }
            Chosen::LatestIn(project) => {
                let shown = Shown::text(project.as_os_str());
                let none = format!("no session in {shown} has changed anything");
                (journals.latest(project)?, none)
            }
        };
        let why = "or its journal has expired (`undo.keep`), or it ran without the file broker";
        history.ok_or_else(|| Error::NoChanges(format!("{none}, {why}")))
    }

    fn options(&self) -> UndoOptions {
        UndoOptions {
            checkpoint: self.checkpoint,
            paths: self.paths.iter().map(|path| spellings(path)).collect(),
            ..UndoOptions::default()
        }
    }
}

/// As written, with the links above it resolved, and with all of them resolved.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let plain = without_dots(path);
    let folder = plain.parent().and_then(|it| it.canonicalize().ok());
    let in_real_folder = folder
        .zip(plain.file_name())
        .map(|(it, name)| it.join(name));
    let real = plain.canonicalize().ok();
    [Some(plain), in_real_folder, real]
        .into_iter()
        .flatten()
        .collect()
}
