//! What lies in a folder that must go, and is not in the journal.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zapbox_store::journal::{History, Place, Shape, Stamp, stamp_of};

use super::steps::{Held, Step, Steps};
use super::unreadable;
use crate::{Error, Folders};

/// Build output goes with its folder. Anything else keeps the folder in place, unless `force`.
pub fn settle(
    steps: &mut Steps,
    history: &History,
    folders: &Folders,
    force: bool,
) -> Result<(), Error> {
    let env = Vec::from_iter(std::env::vars_os());
    let names = zapbox_profiles::survey(
        &folders.home,
        &folders.config,
        None,
        &Default::default(),
        &env,
    )?
    .build_output;
    let is_output = |folder: &Path, stamp: &Stamp| {
        stamp.shape() == Shape::Folder
            && (names.iter().any(|name| folder.ends_with(name))
                || stamp_of(&folder.join("CACHEDIR.TAG")).is_ok_and(|it| it.shape() == Shape::File))
    };
    let ended = history.tombstone.unwrap_or(history.written);
    let known = HashSet::<PathBuf>::from_iter(steps.all.iter().map(|step| step.path.clone()));
    let mut occupied = HashSet::new();
    let mut found = Vec::new();
    for step in steps.all.iter_mut().rev() {
        if step.held.is_none() && step.removes_a_folder() {
            let in_output = is_output(&step.path, &step.now);
            let mut unseen = vec![(step.path.clone(), step.now, in_output)];
            let mut inside = Vec::new();
            let mut may_go = true;
            while let Some((folder, stamp, in_output)) = unseen.pop().filter(|_| may_go) {
                for path in entries(&folder, &stamp)? {
                    if known.contains(&path) {
                        continue;
                    }
                    let now = stamp_of(&path).map_err(unreadable(&path))?;
                    let in_output = in_output || is_output(&path, &now);
                    let is_folder = now.shape() == Shape::Folder;
                    let is_sessions = in_output && (is_folder || now.changed <= ended);
                    may_go &= is_sessions || force;
                    inside.push(Step {
                        // What the session only moved here is kept, like anything else that goes.
                        is_build_output: is_sessions
                            && !is_folder
                            && now.changed >= history.started,
                        ..Step::removal(&path, now)
                    });
                    if is_folder {
                        unseen.push((path, now, in_output));
                    }
                }
            }
            if may_go && !occupied.contains(&step.path) {
                found.append(&mut inside);
            } else {
                step.held = Some(Held::NotEmpty);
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

pub fn entries(folder: &Path, stamp: &Stamp) -> Result<Vec<PathBuf>, Error> {
    let place = Place::find(folder).map_err(unreadable(folder))?;
    let names = place.map(|place| place.entries(stamp)).transpose();
    let names = names.map_err(unreadable(folder))?.unwrap_or_default();
    Ok(names.iter().map(|name| folder.join(name)).collect())
}
