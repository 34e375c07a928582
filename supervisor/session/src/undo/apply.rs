//! Performing an undo, under a journal of its own.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use zapbox_store::Journal;
use zapbox_store::journal::{History, Identity, Shape, make_parents, move_folder, stamp_of};

use super::author::is_untouched;
use super::steps::{Step, Steps};
use super::view::{name, paths};
use crate::{Error, Folders, open_store, say};

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

struct Undo<'a> {
    history: &'a History,
    journal: Option<Journal>,
    force: bool,
    /// For each file that had several names, one at which it is whole again.
    twins: HashMap<Identity, &'a Path>,
}

/// Goes on with `unfinished`, an undo that died, if there is one. Returns how many steps failed.
pub fn apply(
    steps: &Steps,
    history: &History,
    unfinished: Option<&History>,
    folders: &Folders,
    force: bool,
) -> Result<usize, Error> {
    let order = in_order(steps);
    let is_stale =
        |step: &&&Step| !stamp_of(&step.path).is_ok_and(|it| is_untouched(&it, &step.now));
    if let Some(step) = order.iter().find(is_stale) {
        return Err(Error::Undo(format!(
            "{} changed after the preview, so nothing was undone; try again",
            name(&step.path, history)
        )));
    }
    let store = open_store()?;
    let id = unfinished.map_or_else(zapbox_store::new_id, |undo| undo.id.clone());
    let start = zapbox_store::Event::unconfined_start("undo", &history.project);
    let begun = match unfinished {
        Some(undo) => Journal::resume(undo).map(|journal| (Some(journal), None)),
        None => {
            (store.begin_session(&id, "undo", &history.project, false, start)).and_then(|bell| {
                let journal = Journal::of_undo(&folders.state, &id, history)?;
                Ok((Some(journal), Some(bell)))
            })
        }
    };
    // A session that filled the disk is one that most needs undoing.
    let (journal, _bell) = match begun {
        Ok(begun) => begun,
        Err(cause) if force => {
            say(format!("{cause}, so this undo cannot itself be undone"));
            (None, None)
        }
        Err(cause) => {
            return Err(Error::Undo(format!(
                "{cause}, so nothing was undone; --force goes on without a way back"
            )));
        }
    };
    let mut undo = Undo {
        history,
        journal,
        force,
        twins: HashMap::new(),
    };
    for (path, kept) in &steps.twins {
        // Kept although it stays as it is, so that undoing this undo finds all the names.
        let journal = undo.journal.as_ref();
        if journal.is_none_or(|it| it.keep(path, true, false).is_ok()) && kept.stamp.links > 1 {
            undo.twins.insert(kept.stamp.identity, path);
        }
    }
    let (mut failed, mut reported) = (0, Instant::now());
    for (done, step) in order.iter().enumerate() {
        if reported.elapsed() > BETWEEN_REPORTS {
            say(format!("undoing: {done} of {}", paths(order.len())));
            reported = Instant::now();
        }
        if let Err(cause) = undo.perform(step) {
            say(format!(
                "cannot undo {}: {cause}",
                name(&step.path, history)
            ));
            failed += 1;
        }
    }
    let undid = format!("undid the changes to {}", paths(order.len() - failed));
    let Some(journal) = undo.journal else {
        say(undid);
        return Ok(failed);
    };
    journal.finish()?;
    store.end_session(&id, u8::from(failed > 0), None)?;
    say(format!("{undid}; `zapbox undo {id}` brings them back"));
    Ok(failed)
}

/// First the files that are written in place, so that their lost names can be linked to them. Then
/// what goes, from the bottom up, and then what comes, from the top down.
fn in_order(steps: &Steps) -> Vec<&Step> {
    let steps = steps.all.iter().filter(|step| step.held.is_none());
    let (in_place, rest): (Vec<_>, Vec<_>) = steps.partition(|step| {
        step.now.shape() == Shape::File && step.now.identity == step.then.stamp.identity
    });
    let (mut going, coming): (Vec<_>, Vec<_>) = (rest.into_iter())
        .partition(|step| step.then.stamp.shape() == Shape::Absent || step.removes_a_folder());
    going.reverse();
    [in_place, going, coming].concat()
}

impl<'a> Undo<'a> {
    fn perform(&mut self, step: &'a Step) -> Result<(), String> {
        let (path, then) = (step.path.as_path(), step.then.stamp);
        if !step.is_build_output {
            self.keep(path)?;
        }
        if let Some(origin) = &step.goes_back_to {
            return self.move_back(path, origin);
        }
        let has_twins = then.shape() == Shape::File && then.links > 1;
        let twin = self.twins.get(&then.identity).filter(|_| has_twins);
        let restored = make_parents(path)
            .and_then(|()| step.then.restore(&self.history.folder, path, twin.copied()));
        if !step.is_build_output {
            self.leave(path);
        }
        restored.map_err(|cause| cause.to_string())?;
        if has_twins {
            self.twins.entry(then.identity).or_insert(path);
        }
        Ok(())
    }

    /// The folders that this makes have steps of their own, which give them their modes later.
    fn move_back(&self, folder: &Path, origin: &Path) -> Result<(), String> {
        let is_absent = |path: &&Path| stamp_of(path).is_ok_and(|it| it.shape() == Shape::Absent);
        (origin.ancestors().take_while(is_absent)).try_for_each(|path| self.keep(path))?;
        let moved = make_parents(origin).and_then(|()| move_folder(folder, origin));
        self.leave(folder);
        moved.map_err(|cause| cause.to_string())
    }

    fn keep(&self, path: &Path) -> Result<(), String> {
        if let Some(journal) = &self.journal
            && let Err(unsaved) = journal.keep(path, true, false)
        {
            if !self.force {
                return Err(format!("{unsaved}; --force goes on without one"));
            }
            say(format!("{}: {unsaved}", name(path, self.history)));
            journal.skip(path);
        }
        Ok(())
    }

    fn leave(&self, path: &Path) {
        if let Some(journal) = &self.journal {
            journal.leave(path);
        }
    }
}
