//! The other names that a file had when the session began. A name that the session makes is
//! judged as it is made.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use zapbox_policy::Policy;
use zapbox_sandbox::files::{Before, Change, Effect, Kind};

use super::git_files::IsOutput;
use crate::lock;

/// How far the search for hard links goes.
const MOST_ENTRIES: usize = 200_000;
/// Beyond this, the session's own links are forgotten, and broken like any others when written.
const MOST_LINKED: usize = 16_384;

/// A device, and a number on it.
type Inode = (u64, u64);

/// Each is found when it is first needed, so that a session starts with no scan.
#[derive(Default)]
pub struct Aliases {
    /// The links at the top of the project that a path rule guards, and where each leads.
    guarded_links: OnceLock<Vec<(PathBuf, PathBuf)>>,
    hard_links: OnceLock<HashMap<(u64, u64), Vec<PathBuf>>>,
    /// The files that the session has linked, with how many names each had then, all inside, and
    /// its birth, since an inode's number is soon reused.
    linked: Mutex<HashMap<Inode, (u64, Option<SystemTime>)>>,
}

impl Aliases {
    pub fn of(&self, change: &Change, is_output: IsOutput, policy: &Policy) -> Vec<PathBuf> {
        let links = self.guarded_links.get_or_init(|| guarded_links(policy));
        let through = |(link, target): &(PathBuf, PathBuf)| {
            Some(
                link.join(change.path.strip_prefix(target).ok()?)
                    .components()
                    .collect(),
            )
        };
        let mut names: Vec<PathBuf> = links.iter().filter_map(through).collect();
        let changes_inode = matches!(change.effect, Effect::Write | Effect::Mode(_));
        let shared = change
            .before
            .filter(|file| changes_inode && file.kind == Kind::File && file.links > 1);
        if let Some(file) = shared.filter(|_| !change.path.parent().is_some_and(is_output)) {
            let all = self
                .hard_links
                .get_or_init(|| hard_links(is_output, policy))
                .get(&(file.device, file.inode));
            names.extend(
                all.into_iter()
                    .flatten()
                    .filter(|name| **name != change.path)
                    .cloned(),
            );
        }
        names
    }

    pub fn note_links(&self, changes: &[Change], is_output: IsOutput, policy: &Policy) {
        if let Some((path, Effect::Link, Some(file))) =
            changes.first().map(|it| (&it.path, it.effect, it.before))
            && (file.links == 1 || self.are_all_inside(path, file, is_output, policy))
        {
            let mut linked = lock(&self.linked);
            if linked.len() >= MOST_LINKED {
                linked.clear();
            }
            linked.insert((file.device, file.inode), (file.links + 1, born(path)));
        }
    }

    /// Whether every name of this file is known to lie in the project.
    pub fn are_all_inside(
        &self,
        path: &Path,
        file: Before,
        is_output: IsOutput,
        policy: &Policy,
    ) -> bool {
        let inode = (file.device, file.inode);
        let linked = lock(&self.linked).get(&inode).copied();
        let is_same = |birth| born(path).is_none_or(|now| Some(now) == birth);
        linked.is_some_and(|(names, birth)| file.links <= names && is_same(birth))
            || (!path.parent().is_some_and(is_output) && {
                let all = self
                    .hard_links
                    .get_or_init(|| hard_links(is_output, policy));
                all.get(&inode)
                    .is_some_and(|names| file.links <= names.len() as u64)
            })
    }
}

fn born(path: &Path) -> Option<SystemTime> {
    zapbox_sandbox::born(path, &fs::symlink_metadata(path).ok()?)
}

fn guarded_links(policy: &Policy) -> Vec<(PathBuf, PathBuf)> {
    let entries = fs::read_dir(&policy.places().project)
        .into_iter()
        .flatten()
        .flatten();
    let links = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path());
    links
        .filter(|link| !policy.judge_change(link).is_empty())
        .filter_map(|link| Some((link.clone(), link.canonicalize().ok()?)))
        .collect()
}

fn hard_links(is_output: IsOutput, policy: &Policy) -> HashMap<(u64, u64), Vec<PathBuf>> {
    let mut found: HashMap<_, Vec<PathBuf>> = HashMap::new();
    let mut folders = vec![policy.places().project.clone()];
    let mut room = MOST_ENTRIES;
    let is_skipped = |folder: &Path| folder.ends_with(".git/objects") || is_output(folder);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(room)
        {
            room -= 1;
            match entry.metadata() {
                Ok(status) if status.is_dir() => {
                    folders.extend(Some(entry.path()).filter(|folder| !is_skipped(folder)))
                }
                Ok(status) if status.nlink() > 1 => found
                    .entry((status.dev(), status.ino()))
                    .or_default()
                    .push(entry.path()),
                _ => {}
            }
        }
    }
    found
}
