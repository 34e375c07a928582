//! Whether a commit is already part of a repository's history.
//!
//! A commit that is made here begins as a loose object. So packs are only searched, and the walk
//! from the refs goes through loose commits alone, which keeps it short in any repository.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use zapbox_base::paths;

use crate::pack;
use crate::refs::{LARGEST_LIST, Ref, as_id, read_refs};

const LARGEST_OBJECT: u64 = 1 << 20;
/// Holds the parents of any commit.
const LONGEST_HEADER: usize = 8192;
/// Files of refs, or commits, to look at. What lies beyond counts as new.
const MOST_READ: usize = 100_000;

pub struct History<'a> {
    common: &'a Path,
    /// The repository's folder of objects, and its alternates.
    stores: Vec<PathBuf>,
}

impl<'a> History<'a> {
    pub fn of(common: &'a Path) -> History<'a> {
        let objects = common.join("objects");
        let alternates = paths::settings(&objects.join("info/alternates")).unwrap_or_default();
        let alternates = alternates.lines().map(|line| objects.join(line));
        let mut stores = Vec::from_iter(alternates.take(16));
        stores.insert(0, objects);
        History { common, stores }
    }

    /// The parents of a loose commit, or what a loose tag names.
    pub fn parents(&self, id: &str) -> Option<Vec<String>> {
        let start = decompress_to_vec_zlib_with_limit(&self.loose(id)?, LONGEST_HEADER);
        let start = start.unwrap_or_else(|cut| cut.output);
        let text = String::from_utf8_lossy(&start);
        let header = text.split(['\0', '\n']).take_while(|line| !line.is_empty());
        let parent = |line: &str| match line.split_once(' ')? {
            ("parent" | "object", id) => as_id(id),
            _ => None,
        };
        Some(header.filter_map(parent).collect())
    }

    /// Whether a pack holds it, other than `own_pack` and those in which gc keeps what no ref reaches.
    pub fn is_packed(&self, id: &str, own_pack: Option<&Path>) -> bool {
        self.pack_indexes().any(|index| {
            own_pack != Some(&index)
                && paths::is_absent(&index.with_extension("mtimes"))
                && pack::offset_of(&index, id).is_some()
        })
    }

    /// The content of a small object.
    pub(crate) fn content(&self, id: &str) -> Option<Vec<u8>> {
        let Some(loose) = self.loose(id) else {
            return self
                .pack_indexes()
                .find_map(|index| pack::content(&index, id));
        };
        let object = decompress_to_vec_zlib_with_limit(&loose, LARGEST_OBJECT as usize).ok()?;
        Some(object.splitn(2, |byte| *byte == 0).nth(1)?.to_vec())
    }

    fn loose(&self, id: &str) -> Option<Vec<u8>> {
        let (folder, name) = id.split_at_checked(2)?;
        self.stores.iter().find_map(|store| {
            paths::read(&store.join(folder).join(name), LARGEST_OBJECT).filter(|it| !it.is_empty())
        })
    }

    fn pack_indexes(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.stores.iter().map(|store| store.join("pack"));
        let files = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        (files.map(|file| file.path())).filter(|it| it.extension().is_some_and(|end| end == "idx"))
    }

    /// Those of `ids` that neither `tips` nor anything that the repository records leads to.
    /// A tag, a stash or a tool's own ref can name any commit, so one written after `since` does not count.
    pub fn unreached(
        &self,
        mut ids: Vec<String>,
        mut tips: Vec<String>,
        since: SystemTime,
    ) -> Vec<String> {
        let worktrees = self.common.join("worktrees");
        let names = paths::entries(&worktrees);
        let worktrees = names.iter().map(|name| worktrees.join(name));
        for folder in worktrees.chain([self.common.to_owned()]) {
            tips.extend(recorded_in(&folder, since));
        }
        let mut seen: HashSet<String> = tips.iter().cloned().collect();
        tips = seen.iter().cloned().collect();
        for _ in 0..MOST_READ {
            ids.retain(|id| !seen.contains(id));
            let Some(tip) = tips.pop().filter(|_| !ids.is_empty()) else {
                break;
            };
            let parents = self.parents(&tip).into_iter().flatten();
            tips.extend(parents.filter(|parent| seen.insert(parent.clone())));
        }
        ids
    }
}

/// What the refs of one git folder name, what they named before, and what was last fetched.
fn recorded_in(folder: &Path, since: SystemTime) -> Vec<String> {
    let mut ids = Vec::new();
    let tops = "HEAD FETCH_HEAD packed-refs reftable/tables.list logs refs";
    let mut names = Vec::from_iter(tops.split(' ').map(String::from));
    for _ in 0..MOST_READ {
        let Some(name) = names.pop() else { break };
        let path = folder.join(&name);
        let Ok(status) = fs::symlink_metadata(&path) else {
            continue;
        };
        let is_old = name == "packed-refs" || status.modified().is_ok_and(|when| when < since);
        if status.is_dir() {
            let entries = paths::entries(&path).into_iter();
            names.extend(entries.map(|entry| format!("{name}/{}", entry.display())));
        } else if name == "FETCH_HEAD" || name.starts_with("logs/") {
            // A log's line is written before its ref moves, and stays after a refusal. Only its
            // first word, the former value, is a fact.
            let log =
                paths::read(&path, LARGEST_LIST).filter(|_| is_old || name != "logs/refs/stash");
            let log = log.unwrap_or_default();
            let first_word = |line: &str| as_id(line.split_whitespace().next()?);
            ids.extend(String::from_utf8_lossy(&log).lines().filter_map(first_word));
        } else if !name.ends_with(".lock") {
            let counts =
                |it: &Ref| is_old || it.is_branch() || it.name.starts_with("refs/remotes/");
            let refs = read_refs(folder, &name).into_iter();
            ids.extend(refs.filter(counts).filter_map(Ref::id));
        }
    }
    ids
}
