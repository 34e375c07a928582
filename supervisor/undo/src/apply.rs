//! Performing an undo, under a journal of its own.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use crate::disk::{self, Identity, Place, Shape, make_parents, stamp_of};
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
    /// Whether the disk is too full to keep what the session made, so the undo cannot be undone.
    pub fn frees_space(&self) -> bool {
        self.frees_space
    }

    /// With no `journal`, only what is the session's own work is touched, unless forced.
    /// `progress` hears of each step.
    pub fn apply(
        &self,
        journal: Option<&Journal>,
        mut progress: impl FnMut(usize),
    ) -> Result<Outcome, Error> {
        let steps = Vec::from_iter(
            self.steps
                .iter()
                .filter(|step| step.held.is_none())
                .enumerate(),
        );
        // A lock that the session's own git left behind goes with the rest.
        let stale = steps
            .iter()
            .filter(|(_, step)| step.is_sessions && step.removes());
        let stale: HashSet<_> = stale.map(|(_, step)| step.at.as_path()).collect();
        // In a folder that is about to move, a lock would move with it.
        let is_locked = |step: &Step| {
            step.role == Role::GitState
                && !stale.contains(step.at.with_added_extension("lock").as_path())
                && step.at == step.to
                && step.now.stamp.shape() == Shape::File
        };
        let locks = steps
            .iter()
            .filter(|(_, step)| is_locked(step))
            .map(|(_, step)| lock(&step.at));
        let mut locks = locks.collect::<Result<HashMap<_, _>, _>>()?;
        let is_stale = |step: &Step| {
            !step.now.stamp.is_absent()
                && !stamp_of(&step.at).is_ok_and(|it| it.continues(&step.now.stamp))
        };
        if let Some((_, step)) = steps.iter().find(|(_, step)| is_stale(step)) {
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
        let mut failed = HashMap::new();
        let is_last = |step: &Step| step.role == Role::GitObject && step.then.stamp.is_absent();
        // What goes comes first, from the bottom up, which makes room for the rest.
        let changing = HashSet::from_iter(
            steps
                .iter()
                .filter(|(_, it)| it.moves || it.removes())
                .map(|(_, it)| it.at.as_path()),
        );
        let mut done = 0;
        for &(number, step) in steps.iter().rev().filter(|(_, step)| !is_last(step)) {
            failed.extend(
                undo.clear(number, step, &changing)
                    .err()
                    .map(|cause| (number, cause)),
            );
            if step.removes() {
                locks.remove(&step.at);
            }
            if step.then.stamp.is_absent() {
                done += 1;
                progress(done);
            }
        }
        // A lost name is linked to its file, and a ref names its objects, once those are whole.
        let is_late = |step: &Step| {
            step.role == Role::GitState
                || (step.then.stamp.shape() == Shape::File
                    && step.then.stamp.links > 1
                    && !step.moves
                    && !step.then.goes_in_place(&step.now.stamp))
        };
        let mut coming = Vec::from_iter(
            steps
                .iter()
                .filter(|(_, step)| !step.then.stamp.is_absent()),
        );
        coming.sort_by_key(|(_, step)| (is_late(step), step.role == Role::GitState, &step.to));
        for &(number, step) in coming {
            if !failed.contains_key(&number) {
                failed.extend(
                    undo.restore(number, step)
                        .err()
                        .map(|cause| (number, cause)),
                );
            }
            done += 1;
            progress(done);
        }
        let is_git_whole = failed
            .keys()
            .all(|number| steps[*number].1.role != Role::GitState);
        for &(number, step) in steps
            .iter()
            .rev()
            .filter(|(_, step)| is_last(step) && is_git_whole)
        {
            let removed = undo.change(step, &step.to, Intent::Unlink, || disk::remove(&step.to));
            failed.extend(removed.err().map(|cause| (number, cause)));
        }
        let mut failed = Vec::from_iter(
            failed
                .into_iter()
                .map(|(number, cause)| (steps[number].1.at.clone(), cause)),
        );
        failed.sort_by(|one, other| one.0.cmp(&other.0));
        let undone = steps.len() - failed.len();
        Ok(Outcome { undone, failed })
    }
}

fn lock(path: &Path) -> Result<(PathBuf, GitLock), Error> {
    let name = path.with_added_extension("lock");
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
    match Place::to_change(&name).and_then(|place| Ok(place.open(flags)?)) {
        Ok(_) => Ok((path.to_owned(), GitLock(name))),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(Error::GitAtWork(name)),
        Err(cause) => Err(file_error(&name)(cause)),
    }
}

impl<'a> Undo<'a> {
    /// Frees the step's present place.
    fn clear(&mut self, number: usize, step: &Step, changing: &HashSet<&Path>) -> io::Result<()> {
        if step.removes() {
            return self.change(step, &step.at, Intent::Unlink, || disk::remove(&step.at));
        }
        if step.moves {
            let top = step
                .at
                .ancestors()
                .filter(|it| changing.contains(it))
                .last()
                .unwrap_or(&step.at);
            let aside = top.with_file_name(format!(".zapbox-undo-{}-{number}", std::process::id()));
            self.rename(&step.at, &aside)?;
            self.waiting.insert(number, aside);
        }
        Ok(())
    }

    fn restore(&mut self, number: usize, step: &'a Step) -> io::Result<()> {
        let (path, then) = (step.to.as_path(), &step.then);
        if let Some(aside) = self.waiting.remove(&number) {
            let moved = self
                .make_parents(step, path)
                .and_then(|()| self.rename(&aside, path));
            moved.inspect_err(|_| {
                drop(make_parents(&step.at).and_then(|()| self.rename(&aside, &step.at)))
            })?;
        }
        let now = stamp_of(path)?;
        let expected = if step.removes() {
            &Default::default()
        } else {
            &step.now.stamp
        };
        let is_folder = [now.shape(), then.stamp.shape()] == [Shape::Folder; 2];
        let has_twins = then.stamp.shape() == Shape::File && then.stamp.links > 1;
        let twin = self
            .twins
            .get(&then.stamp.identity)
            .filter(|_| has_twins)
            .copied();
        let is_twin = twin.is_some() && now.identity == expected.identity;
        if !now.continues(expected) && !is_folder && !is_twin {
            return Err(io::Error::other("it changed while the undo was at work"));
        }
        let needs_own_file = now.shape() == Shape::File
            && now.links > 1
            && then.stamp.links == 1
            && now.identity != then.stamp.identity;
        if step.content_differs || needs_own_file {
            let intent = if then.goes_in_place(&now) {
                Intent::Write
            } else {
                Intent::Unlink
            };
            self.make_parents(step, path)?;
            self.change(step, path, intent, || then.restore(path, twin))?;
        } else if !then.stamp.looks_like(&now) {
            self.change(step, path, Intent::Metadata, || then.restore_metadata(path))?;
        }
        if has_twins {
            self.twins.entry(then.stamp.identity).or_insert(path);
        }
        Ok(())
    }

    /// Makes the folders that no step makes, such as one that somebody else has removed.
    fn make_parents(&self, step: &Step, path: &Path) -> io::Result<()> {
        let is_absent = |folder: &&Path| stamp_of(folder).is_ok_and(|it| it.is_absent());
        let missing = Vec::from_iter(path.ancestors().skip(1).take_while(is_absent));
        missing.into_iter().rev().try_for_each(|folder| {
            self.change(step, folder, Intent::Write, || {
                make_parents(&folder.join("entry"))
            })
        })?;
        make_parents(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        // A rename loses nothing, so it needs no record.
        let journal = self
            .journal
            .filter(|it| it.before_move(from, to, false).is_ok());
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
        let keep = |journal: &Journal| match self.plan.frees_space && !is_others {
            true => {
                journal.skip(path);
                Ok(())
            }
            false => journal
                .before(path, intent, None)
                .and_then(|()| journal.sync()),
        };
        let kept = self
            .journal
            .map_or(Err("there is no room for a copy".to_owned()), |it| {
                keep(it).map_err(|cause| cause.to_string())
            });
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
