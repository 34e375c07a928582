//! Keeps an undo from breaking a repository that someone else has used since.
//!
//! A later commit, branch or index can name any object that the session wrote, and leaves that
//! object's file as it was. So here it is not enough that a file is unchanged.

use std::collections::BTreeSet;
use std::path::Path;

use zapbox_store::journal::{History, Shape, stamp_of};

use super::author::{self, Author};
use super::leftovers::entries;
use super::steps::{Held, Steps};
use super::unreadable;
use crate::Error;

/// The folders of a repository whose files a later commit or ref can name.
const STORES: [&str; 3] = ["objects", "lfs", "reftable"];

/// The session's objects stay, which harms nothing. A repository that it made stays whole, unless `force`.
pub fn protect(
    steps: &mut Steps,
    history: &History,
    undos: &[History],
    force: bool,
) -> Result<(), Error> {
    let is_there = |path: &Path| stamp_of(path).is_ok_and(|it| it.shape() != Shape::Absent);
    let stores = (steps.all.iter())
        .flat_map(|step| step.path.ancestors())
        .filter(|above| STORES.iter().any(|name| above.ends_with(name)));
    let folders = BTreeSet::from_iter(stores.filter_map(Path::parent).map(Path::to_owned));
    for git in folders {
        let is_repository = is_there(&git.join("HEAD")) && is_there(&git.join("refs"));
        if !is_repository || !is_used_by_others(&git, history, undos)? {
            continue;
        }
        let goes = (steps.all.iter()).any(|step| step.path == git && step.removes_a_folder());
        if !goes {
            let (stores, before) = (STORES.map(|name| git.join(name)), steps.all.len());
            steps.all.retain(|step| {
                step.then.stamp.shape() != Shape::Absent
                    || !stores.iter().any(|store| step.path.starts_with(store))
            });
            if steps.all.len() < before {
                steps.spared.push((git, before - steps.all.len()));
            }
        } else if !force {
            steps.all.retain_mut(|step| {
                if step.path == git {
                    step.held = Some(Held::ChangedSince);
                }
                step.path == git || !step.path.starts_with(&git)
            });
        }
    }
    Ok(())
}

fn is_used_by_others(git: &Path, history: &History, undos: &[History]) -> Result<bool, Error> {
    let objects = git.join("objects");
    let mut unseen = vec![git.to_owned()];
    while let Some(path) = unseen.pop() {
        let now = stamp_of(&path).map_err(unreadable(&path))?;
        if now.shape() == Shape::Folder {
            unseen.extend(
                entries(&path, &now)?
                    .into_iter()
                    .filter(|it| *it != objects),
            );
        } else if now.changed >= history.started
            && (!history.paths.contains_key(&path)
                || author::of(&path, &now, history, undos) != Author::Session)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
