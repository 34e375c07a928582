//! The other names that a file had when the session began. A name that the session makes is
//! judged as it is made.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use zapbox_gate::lock;
use zapbox_policy::Policy;
use zapbox_sandbox::files::{Before, Change, Effect, Kind};

use super::IsOutput;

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
    /// The names that the session has given. Any may be gone by now.
    linked: Mutex<HashMap<Inode, BTreeSet<PathBuf>>>,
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

    /// Follows the names that the session gives to files, by a link or by a rename.
    pub fn note_names(&self, changes: &[Change]) {
        let mut top = None;
        for change in changes {
            top = change
                .renamed_to
                .as_deref()
                .map(|to| (&change.path, to))
                .or(top);
            let new = match (change.effect, change.before, changes) {
                (Effect::Link, Some(_), [_, put]) => Some(put.path.clone()),
                (Effect::MoveAway, Some(file), _) if file.kind == Kind::File && file.links > 1 => {
                    top.and_then(|(from, to)| {
                        Some(
                            to.iter()
                                .chain(change.path.strip_prefix(from).ok()?)
                                .collect(),
                        )
                    })
                }
                _ => None,
            };
            if let Some((file, new)) = change.before.zip(new) {
                let mut linked = lock(&self.linked);
                if linked.len() >= MOST_LINKED {
                    linked.clear();
                }
                let names = linked.entry((file.device, file.inode)).or_default();
                names.retain(|name| is_name_of(name, file));
                names.extend([change.path.clone(), new]);
            }
        }
    }

    /// The other names that the file at `path` is known to have in the project now.
    pub fn other_names(
        &self,
        path: &Path,
        file: Before,
        is_output: IsOutput,
        policy: &Policy,
    ) -> BTreeSet<PathBuf> {
        let inode = (file.device, file.inode);
        let mut names = lock(&self.linked).get(&inode).cloned().unwrap_or_default();
        names.retain(|name| name != path && is_name_of(name, file));
        if names.len() as u64 + 1 < file.links && !path.parent().is_some_and(is_output) {
            let found = self
                .hard_links
                .get_or_init(|| hard_links(is_output, policy))
                .get(&inode);
            names.extend(
                found
                    .into_iter()
                    .flatten()
                    .filter(|name| *name != path && is_name_of(name, file))
                    .cloned(),
            );
        }
        names
    }
}

/// Through no link, by which one name could pass for two.
fn is_name_of(path: &Path, file: Before) -> bool {
    let found = zapbox_undo::stamp_of(path).map(|it| it.identity);
    found.is_ok_and(|it| (it.device, it.inode) == (file.device, file.inode))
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
