//! Performing an undo, under a journal of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use crate::disk::{self, Identity, Place, Shape, Stamp, make_parents, missing_parents, stamp_of};
use crate::plan::{Role, Step};
use crate::{Error, Intent, Journal, Plan, file_error};

#[derive(Default)]
pub struct Outcome {
    pub undone: usize,
    pub failed: Vec<(PathBuf, io::Error)>,
}

struct Undo<'a> {
    plan: &'a Plan<'a>,
    journal: Option<&'a Journal>,
    /// For each file that had several names, one at which it is whole again.
    twins: HashMap<Identity, &'a Path>,
    /// Where each renamed thing waits, by its step, until its old place is ready.
    waiting: HashMap<usize, PathBuf>,
}

/// Git's lock on one of its files.
struct GitLock(PathBuf);

impl Drop for GitLock {
    fn drop(&mut self) {
        let _ = disk::remove(&self.0);
    }
}

impl Plan<'_> {
    /// With no `journal`, only what is the session's own work is touched, unless forced.
    /// `progress` hears of each step.
    pub fn apply(
        &self,
        journal: Option<&Journal>,
        mut progress: impl FnMut(usize),
    ) -> Result<Outcome, Error> {
        let steps = Vec::from_iter(self.going());
        let mut locks = lock_gits_files(&steps)?;
        let is_stale = |step: &&&Step| {
            !step.now.stamp.is_absent()
                && !stamp_of(&step.at).is_ok_and(|it| it.continues(&step.now.stamp))
        };
        if let Some(step) = steps.iter().find(is_stale) {
            return Err(Error::Stale(step.at.clone()));
        }
        let mut undo = Undo {
            plan: self,
            journal,
            twins: HashMap::new(),
            waiting: HashMap::new(),
        };
        for twin in &self.twins {
            // Kept although it stays as it is, so that undoing this undo finds all the names.
            if journal.is_none_or(|it| it.snapshot(&twin.at).is_ok()) && twin.then.stamp.links > 1 {
                undo.twins.insert(twin.then.stamp.identity, &twin.to);
            }
        }
        let numbered = || steps.iter().copied().enumerate();
        let is_last = |step: &Step| step.role == Role::GitObject && step.then.stamp.is_absent();
        let leaving = steps.iter().filter(|it| it.moves || it.removes());
        let leaving = HashSet::from_iter(leaving.map(|it| it.at.as_path()));
        let (mut failed, mut done) = (BTreeMap::new(), 0);
        // What goes comes first, from the bottom up, which makes room for the rest.
        for (number, step) in numbered().rev().filter(|(_, step)| !is_last(step)) {
            if let Err(cause) = undo.clear(number, step, &leaving) {
                failed.insert(number, cause);
            }
            if step.removes() {
                locks.remove(step.at.as_path());
            }
            if step.then.stamp.is_absent() {
                done += 1;
                progress(done);
            }
        }
        // A lost name is linked to its file, and a ref names its objects, once those are whole.
        let is_late = |step: &Step| {
            step.role == Role::GitState
                || (step.had_twins() && !step.moves && !step.then.goes_in_place(&step.now.stamp))
        };
        let mut coming = Vec::from_iter(numbered().filter(|(_, it)| !it.then.stamp.is_absent()));
        coming.sort_by_key(|(_, step)| (is_late(step), step.role == Role::GitState, &step.to));
        for (number, step) in coming {
            if !failed.contains_key(&number)
                && let Err(cause) = undo.restore(number, step)
            {
                failed.insert(number, cause);
            }
            done += 1;
            progress(done);
        }
        let is_git_whole = failed.keys().all(|it| steps[*it].role != Role::GitState);
        for (number, step) in numbered().rev().filter(|it| is_git_whole && is_last(it.1)) {
            let removed = undo.change(step, &step.to, Intent::Unlink, || disk::remove(&step.to));
            failed.extend(removed.err().map(|cause| (number, cause)));
        }
        let name = |(number, cause): (usize, _)| (steps[number].at.clone(), cause);
        Ok(Outcome {
            undone: steps.len() - failed.len(),
            failed: failed.into_iter().map(name).collect(),
        })
    }
}

/// Takes git's lock on each of its files that is about to change.
fn lock_gits_files<'a>(steps: &[&'a Step]) -> Result<HashMap<&'a Path, GitLock>, Error> {
    // A lock that the session's own git left behind goes with the rest.
    let stale = steps.iter().filter(|it| it.is_sessions && it.removes());
    let stale: HashSet<_> = stale.map(|step| &step.at).collect();
    let mut locks = HashMap::new();
    for step in steps.iter().filter(|it| it.role == Role::GitState) {
        let name = step.at.with_added_extension("lock");
        // In a folder that is about to move, a lock would move with it.
        if stale.contains(&name) || step.at != step.to || step.now.stamp.shape() != Shape::File {
            continue;
        }
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
        match Place::to_change(&name).and_then(|place| place.open(flags)) {
            Ok(_) => locks.insert(step.at.as_path(), GitLock(name)),
            Err(nix::Error::EEXIST) => return Err(Error::GitAtWork(name)),
            Err(cause) => return Err(file_error(&name)(cause.into())),
        };
    }
    Ok(locks)
}

impl<'a> Undo<'a> {
    /// Frees the step's present place.
    fn clear(&mut self, number: usize, step: &Step, leaving: &HashSet<&Path>) -> io::Result<()> {
        if step.removes() {
            return self.change(step, &step.at, Intent::Unlink, || disk::remove(&step.at));
        }
        if step.moves {
            let top = step.at.ancestors().filter(|it| leaving.contains(it)).last();
            let top = top.unwrap_or(&step.at);
            let aside = top.with_file_name(format!(".zapbox-undo-{}-{number}", std::process::id()));
            self.rename(&step.at, &aside)?;
            self.waiting.insert(number, aside);
        }
        Ok(())
    }

    fn restore(&mut self, number: usize, step: &'a Step) -> io::Result<()> {
        let (path, then) = (step.to.as_path(), &step.then);
        if let Some(aside) = self.waiting.remove(&number) {
            let moved = self.make_parents(step, path);
            if let Err(cause) = moved.and_then(|()| self.rename(&aside, path)) {
                let _ = make_parents(&step.at).and_then(|()| self.rename(&aside, &step.at));
                return Err(cause);
            }
        }
        let now = stamp_of(path)?;
        let expected = match step.removes() {
            true => Stamp::default(),
            false => step.now.stamp,
        };
        let is_folder = [now.shape(), then.stamp.shape()] == [Shape::Folder; 2];
        let twin = self.twins.get(&then.stamp.identity).copied();
        let twin = twin.filter(|_| step.had_twins());
        let is_twin = twin.is_some() && now.identity == expected.identity;
        if !now.continues(&expected) && !is_folder && !is_twin {
            return Err(io::Error::other("it changed while the undo was at work"));
        }
        if step.content_differs || step.needs_own_file(&now) {
            let intent = match then.goes_in_place(&now) {
                true => Intent::Write,
                false => Intent::Unlink,
            };
            self.make_parents(step, path)?;
            self.change(step, path, intent, || then.restore(path, twin))?;
        } else if !then.stamp.looks_like(&now) {
            self.change(step, path, Intent::Metadata, || then.restore_metadata(path))?;
        }
        if step.had_twins() {
            self.twins.entry(then.stamp.identity).or_insert(path);
        }
        Ok(())
    }

    /// Makes the folders that no step makes, such as one that somebody else has removed.
    fn make_parents(&self, step: &Step, path: &Path) -> io::Result<()> {
        let make = |folder| self.change(step, folder, Intent::Write, || disk::make_folder(folder));
        missing_parents(path).try_for_each(make)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        // A rename loses nothing, so it needs no record.
        let is_announced = |it: &&Journal| it.before_move(from, to, false).is_ok();
        let journal = self.journal.filter(is_announced);
        let renamed = disk::rename(from, to);
        journal.inspect(|it| it.after(renamed.is_ok(), false));
        renamed
    }

    /// Makes one change, having kept what it destroys.
    fn change(
        &self,
        step: &Step,
        path: &Path,
        intent: Intent,
        work: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let is_others =
            step.now.stamp.has_content() && !step.is_sessions && step.role != Role::Built;
        let kept = match self.journal {
            None => Err("there is no room for a copy".to_owned()),
            Some(journal) if self.plan.frees_space && !is_others => {
                journal.skip(path);
                Ok(())
            }
            Some(journal) => {
                let kept = journal.before(path, intent, None);
                (kept.and_then(|()| journal.sync())).map_err(|cause| cause.to_string())
            }
        };
        // What a merge replaces is all in its result, and so is what git's files held.
        let is_merged = step.then.is_merged() || step.role == Role::GitState;
        let may_go =
            self.plan.options.force || (self.plan.frees_space && (!is_others || is_merged));
        let done = match kept {
            Err(cause) if !may_go => Err(io::Error::other(format!(
                "{cause}; --force goes on without one"
            ))),
            _ => work(),
        };
        self.journal.inspect(|it| it.after(done.is_ok(), false));
        done
    }
}
