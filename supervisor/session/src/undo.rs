//! `zapbox diff` and `zapbox undo`: choosing the session, and recording the undo as one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use zapbox_base::Folders;
use zapbox_base::Shown;
use zapbox_base::paths::without_dots;
use zapbox_undo::{History, Journals, Plan, report};

use crate::{Error, open_store, out, say, step};
use zapbox_config::current_project;

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

/// Which changes are meant.
pub struct Selection {
    pub session: Option<String>,
    /// Where to look for the latest session, in place of the current folder's project.
    pub project: Option<PathBuf>,
    /// 0 is the start of the session.
    pub checkpoint: usize,
    /// Empty for all.
    pub paths: Vec<PathBuf>,
}

/// Prints what an undo would take back. `stat` leaves the lines out.
pub fn diff(selection: &Selection, stat: bool) -> Result<(), Error> {
    let folders = Folders::find()?;
    let history = match selection.history(&folders) {
        Err(Error::NoChanges(why)) => {
            say(why);
            return Ok(());
        }
        history => history?,
    };
    let request = zapbox_undo::Request {
        is_diff: true,
        ..selection.request(&history)?
    };
    let plan = Plan::new(
        &zapbox_undo::Journals(folders.journals()),
        &history,
        &request,
    )?;
    report::heading(&history, &TimeZone::system())
        .iter()
        .for_each(out::line);
    report::diff(&plan, stat, |lines| out::line(lines));
    Ok(())
}

/// Previews an undo, and performs it if `confirm` agrees. Returns whether nothing was left out.
pub fn undo(
    selection: &Selection,
    force: bool,
    confirm: impl FnOnce(String) -> Result<(), Error>,
) -> Result<bool, Error> {
    let folders = Folders::find()?;
    let (journals, history) = (
        zapbox_undo::Journals(folders.journals()),
        selection.history(&folders)?,
    );
    let request = zapbox_undo::Request {
        force,
        ..selection.request(&history)?
    };
    let plan = Plan::new(&journals, &history, &request)?;
    report::heading(&history, &TimeZone::system())
        .iter()
        .for_each(out::line);
    if selection.checkpoint > 0 {
        out::line(format_args!("back to checkpoint {}:", selection.checkpoint));
    }
    report::preview(&plan).iter().for_each(out::line);
    if plan.changes() == 0 {
        say(if plan.is_whole() {
            "nothing to undo"
        } else {
            "nothing was undone"
        });
        return Ok(plan.is_whole());
    }
    confirm(format!(
        "Undo the changes to {}?",
        report::paths(plan.changes())
    ))?;
    Ok(apply(&plan, &history, &journals, force)? && plan.is_whole())
}

/// Returns whether every step was done.
fn apply(plan: &Plan, history: &History, journals: &Journals, force: bool) -> Result<bool, Error> {
    let (id, project) = (zapbox_store::new_id(), history.project());
    let begin = || -> Result<_, Error> {
        let (store, start) = (
            open_store()?,
            zapbox_store::Event::unconfined_start("undo", project),
        );
        let bell = store.begin_session(&id, "undo", project, false, start)?;
        Ok((store, bell, journals.create_for_undo(&id, history)?))
    };
    // A session that filled the disk is one that most needs undoing.
    let begun = match begin() {
        Ok(begun) => Some(begun),
        Err(_) if force || plan.frees_space() => None,
        Err(cause) => {
            let advice = "so nothing was undone; --force goes on without a way back";
            return Err(Error::Undo(format!("{cause}, {advice}")));
        }
    };
    let mut reported = Instant::now();
    let outcome = plan.apply(begun.as_ref().map(|(_, _, journal)| journal), |done| {
        if reported.elapsed() > BETWEEN_REPORTS {
            say(format!(
                "undoing: {done} of {}",
                report::paths(plan.changes())
            ));
            reported = Instant::now();
        }
    });
    let is_whole = outcome.as_ref().is_ok_and(|it| it.failed.is_empty());
    let is_recorded = begun.is_some_and(|(store, _bell, journal)| {
        journal.finish().is_ok() & store.end_session(&id, u8::from(!is_whole), None).is_ok()
    });
    let outcome = outcome?;
    for (path, cause) in &outcome.failed {
        say(format!(
            "cannot undo {}: {cause}",
            report::name(path, history)
        ));
    }
    let undid = format!("undid the changes to {}", report::paths(outcome.undone));
    say(match is_recorded && !plan.frees_space() {
        true => format!("{undid}; `zapbox undo {id}` brings them back"),
        false => format!("{undid}; this undo cannot itself be undone"),
    });
    Ok(is_whole)
}

impl Selection {
    /// The journal of the session that is named, or of the latest that changed something.
    fn history(&self, folders: &Folders) -> Result<History, Error> {
        let journals = zapbox_undo::Journals(folders.journals());
        let why = "or its journal has expired (`undo.keep`), or it ran without the file broker";
        if std::env::var_os("ZAPBOX_SESSION").is_some() {
            open_store()?;
        }
        if let Some(prefix) = &self.session {
            // A whole id needs no database, which a full disk may keep from opening.
            let id = match journals.ids().contains(prefix) {
                true => prefix.clone(),
                false => open_store()?.find_session(prefix)?,
            };
            return (journals.read(&id)?)
                .ok_or_else(|| Error::NoChanges(format!("session {id} changed nothing, {why}")));
        }
        let project = match &self.project {
            Some(folder) => folder
                .canonicalize()
                .map_err(step("find the folder that --project names"))?,
            None => current_project(folders)?,
        };
        let shown = Shown::text(project.as_os_str());
        (journals.latest(&project)?).ok_or_else(|| {
            Error::NoChanges(format!("no session in {shown} has changed anything, {why}"))
        })
    }

    fn request(&self, history: &History) -> Result<zapbox_undo::Request, Error> {
        let here = match self.project {
            Some(_) => history.project().to_owned(),
            None if self.paths.is_empty() => PathBuf::new(),
            None => std::env::current_dir().map_err(step("find the current folder"))?,
        };
        Ok(zapbox_undo::Request {
            checkpoint: self.checkpoint,
            paths: self
                .paths
                .iter()
                .map(|path| spellings(&here.join(path)))
                .collect(),
            ..Default::default()
        })
    }
}

/// As written, with the links above it resolved, and with all of them resolved.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let plain = without_dots(path);
    let in_real_folder = || {
        Some(
            plain
                .parent()?
                .canonicalize()
                .ok()?
                .join(plain.file_name()?),
        )
    };
    let all = [
        Some(plain.clone()),
        in_real_folder(),
        plain.canonicalize().ok(),
    ];
    all.into_iter().flatten().collect()
}
