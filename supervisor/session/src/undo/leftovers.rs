//! What lies in a folder that must go, and is not in the journal.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use zapbox_store::journal::{History, Identity, Place, Shape, Stamp, stamp_of};

use super::steps::{Held, Step, Steps};
use super::unreadable;
use crate::{Error, Folders};

/// In nanoseconds. File times advance in ticks, so one from a session can seem this much older.
const TICK: i128 = 20_000_000;

/// What the session built goes with its folder, and older build output goes back to where the
/// folder came from. Anything else keeps the folder in place, unless `force`.
pub fn settle(
    steps: &mut Steps,
    history: &History,
    folders: &Folders,
    force: bool,
) -> Result<(), Error> {
    let env = Vec::from_iter(std::env::vars_os());
    let overrides = Default::default();
    let profiles = zapbox_profiles::survey(&folders.home, &folders.config, None, &overrides, &env)?;
    let all = || steps.all.iter();
    let sorter = Sorter {
        history,
        force,
        output_names: profiles.build_output,
        known: all().map(|step| step.path.clone()).collect(),
        kept: all().map(|step| step.then.stamp.identity).collect(),
    };
    let vacated: HashMap<Identity, PathBuf> = all()
        .filter(|step| step.held.is_none() && step.now.shape() == Shape::Absent)
        .filter(|step| step.then.stamp.shape() == Shape::Folder)
        .map(|step| (step.then.stamp.identity, step.path.clone()))
        .collect();
    let mut occupied = HashSet::new();
    let mut found = Vec::new();
    for step in steps.all.iter_mut().rev() {
        if step.held.is_none() && step.removes_a_folder() {
            let origin = vacated.get(&step.now.identity);
            match sorter.sort(step, origin.is_some()) {
                Some(mut contents) if !occupied.contains(&step.path) => {
                    found.append(&mut contents.removals);
                    step.goes_back_to = origin.filter(|_| contents.any_go_back).cloned();
                }
                _ => step.held = Some(Held::NotEmpty),
            }
        }
        if step.held.is_some() && step.now.shape() != Shape::Absent {
            occupied.extend(step.path.parent().map(Path::to_owned));
        }
    }
    steps.all.append(&mut found);
    steps.all.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(())
}

struct Sorter<'a> {
    history: &'a History,
    force: bool,
    output_names: Vec<String>,
    /// The paths that have a step already.
    known: HashSet<PathBuf>,
    /// The files that the undo restores under another name.
    kept: HashSet<Identity>,
}

#[derive(Default)]
struct Contents {
    removals: Vec<Step>,
    any_go_back: bool,
}

impl Sorter<'_> {
    /// `None` if something in the folder has to stay, or cannot be looked at.
    fn sort(&self, top: &Step, has_origin: bool) -> Option<Contents> {
        let History { started, .. } = *self.history;
        let ended = self.history.tombstone.unwrap_or(self.history.written);
        let in_output = self.is_output(&top.path, &top.now);
        let mut unseen = vec![(top.path.clone(), top.now, in_output, has_origin)];
        let mut contents = Contents::default();
        while let Some((folder, stamp, in_output, may_go_back)) = unseen.pop() {
            for path in entries(&folder, &stamp).ok()? {
                if self.known.contains(&path) {
                    continue;
                }
                let now = stamp_of(&path).ok()?;
                let in_output = in_output || self.is_output(&path, &now);
                let is_folder = now.shape() == Shape::Folder;
                let is_owners = now.changed < started - TICK && !self.kept.contains(&now.identity);
                // A rename dates what it moves. So what is old, in folders that are old too, lay
                // just so at the origin, and the session can place nothing there this way.
                let goes_back = may_go_back && is_owners;
                let may_go = in_output && (is_folder || (!is_owners && now.changed <= ended));
                if goes_back {
                    contents.any_go_back = true;
                } else if may_go || self.force {
                    contents.removals.push(Step {
                        is_build_output: may_go && !is_folder && now.changed >= started,
                        ..Step::removal(&path, now)
                    });
                } else {
                    return None;
                }
                if is_folder {
                    unseen.push((path, now, in_output, goes_back));
                }
            }
        }
        Some(contents)
    }

    fn is_output(&self, folder: &Path, stamp: &Stamp) -> bool {
        stamp.shape() == Shape::Folder
            && (self.output_names.iter().any(|name| folder.ends_with(name))
                || stamp_of(&folder.join("CACHEDIR.TAG")).is_ok_and(|it| it.shape() == Shape::File))
    }
}

pub fn entries(folder: &Path, stamp: &Stamp) -> Result<Vec<PathBuf>, Error> {
    let place = Place::find(folder).map_err(unreadable(folder))?;
    let names = place.map(|place| place.entries(stamp)).transpose();
    let names = names.map_err(unreadable(folder))?.unwrap_or_default();
    Ok(names.iter().map(|name| folder.join(name)).collect())
}
