//! Takes back index entries.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::edits::differing;
use crate::refs::is_zero;

use super::files::Files;
use super::index_format::{Index, IndexEntry};
use super::kind::Kind;
use super::plumbing::Plumbing;
use super::ref_values::{RefOutcome, Refs, resolve};
use super::summary::{count, place};
use super::{CHANGED_SINCE, PRUNED, Reversal, edits};
use crate::index::GITLINK;

/// A path, and the session's joined edits of its entries.
type Edited = (Vec<u8>, Vec<(Vec<IndexEntry>, Vec<IndexEntry>)>);

/// Whether the entries differ from those that the session left.
pub fn changed_since(files: &Files, git: &Plumbing, path: &Path) -> io::Result<bool> {
    let left = files.edits(path).last().and_then(|it| it.1.clone());
    let now = files.now(path)?;
    let entries = |content| Index::read(files, git, path, content).map(|it| it.entries);
    Ok(left != now && entries(&left)? != entries(&now)?)
}

pub fn revert(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    reversal: &mut Reversal,
) -> io::Result<()> {
    let kinds = [Kind::Ref, Kind::Reflog, Kind::Reftable, Kind::Index];
    let is_quiet = refs.left.is_empty()
        && files.untouched(kinds.into_iter().flat_map(|it| files.changed(it)))?;
    for path in files.changed(Kind::Index) {
        let is_quiet = is_quiet && !head_moved_later(files, path)?;
        let head = path.with_file_name("HEAD");
        if refs.now.contains_key(&head) && !refs.wanted.contains_key(&head) {
            reversal.write(path, None);
        } else if let Err(cause) = revert_entries(files, git, refs, path, is_quiet, reversal) {
            // An index that the session damaged can still go back as a whole.
            let what = format!("the index{}", place(path));
            if is_quiet {
                reversal.write(path, files.original(path)?);
                reversal.summary.push(format!("{what} goes back"));
            } else if files.now(path)? != files.original(path)? {
                reversal.leave(what, &cause.to_string());
            }
        }
    }
    for shared in files.changed(Kind::SharedIndex) {
        // Any index but the original one may need a half that the session wrote.
        let (index, original) = (shared.with_file_name("index"), files.original(shared)?);
        if original.is_some() || reversal.writes.get(&index) == Some(&files.original(&index)?) {
            reversal.write(shared, original);
        }
    }
    Ok(())
}

/// A commit can leave the index's bytes as they were, so only its time gives it away.
fn head_moved_later(files: &Files, index: &Path) -> io::Result<bool> {
    let mut moved = false;
    for log in ["logs/HEAD", "reftable/tables.list"].map(|it| index.with_file_name(it)) {
        moved |= files.edits(&log).is_empty()
            && files.modified(index)?.is_some()
            && files.modified(&log)? >= files.modified(index)?;
    }
    Ok(moved)
}

fn session_edits(files: &Files, git: &Plumbing, file: &Path) -> io::Result<Vec<Edited>> {
    let read = |content| Index::read(files, git, file, content);
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for (before, after) in files.edits(file) {
        let (before, after) = (read(before)?, read(after)?);
        for path in differing(&before.entries, &after.entries) {
            let edit = (before.get(path).to_vec(), after.get(path).to_vec());
            changed.entry(path.clone()).or_default().push(edit);
        }
    }
    let join = |(path, all)| (path, edits::join(all));
    Ok(changed.into_iter().map(join).collect())
}

/// `is_quiet` says that nobody else has used the repository.
fn revert_entries(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    file: &Path,
    is_quiet: bool,
    reversal: &mut Reversal,
) -> io::Result<()> {
    let mut changed = session_edits(files, git, file)?;
    let (head, content, place) = (file.with_file_name("HEAD"), files.now(file)?, place(file));
    let (mut moved, left_before) = (0, reversal.left.len());
    if let staged @ 1.. = changed.iter().filter(|it| !it.1.is_empty()).count() {
        (reversal.changes).push(format!("{} staged{place}", count(staged, "path")));
    }
    if !refs.wanted.contains_key(&head) {
        return Ok(());
    }
    let mut index = Index::default();
    if !changed.is_empty() {
        index = Index::read(files, git, file, &content)?;
        let tree_at = |refs: &Refs| tree(git, resolve(refs, &head).filter(|_| !is_quiet));
        let (committed, checked_out) = (tree_at(&refs.wanted)?, tree_at(&refs.now)?);
        let was_committed = tree_at(&refs.original())?;
        let replaced = replaced_versions(git, resolve(&refs.wanted, &head).filter(|_| !is_quiet));
        let earlier = changed.iter().flat_map(|it| &it.1).flat_map(|it| &it.0);
        let earlier = earlier.filter(|it| it.mode != GITLINK && !it.is_intent_to_add());
        let missing = git.missing(earlier.map(|it| &it.id))?;
        // Removals come first, since a file can be in the way of a folder that comes back.
        changed.sort_by_key(|(_, edits)| edits.last().is_some_and(|it| !it.0.is_empty()));
        for (path, edits) in &changed {
            let (now, in_head) = (index.get(path).to_vec(), committed.get(path));
            let mut wanted = edits::take_back(edits, &now).as_slice();
            let mut why = CHANGED_SINCE;
            let was_replaced = |id: &str| replaced.contains(&(path.clone(), id.to_owned()));
            let is_older = wanted.iter().any(|it| was_replaced(&it.id))
                || (wanted.iter().all(IndexEntry::is_intent_to_add) && was_replaced(""));
            let reverts_a_commit =
                was_committed.get(path) != in_head || (now == in_head && is_older);
            // An entry that nobody has staged follows `HEAD` when that goes only part of the way back.
            let is_free = wanted != now || same_objects(&now, checked_out.get(path));
            if is_free && reverts_a_commit && !same_objects(wanted, in_head) {
                let is_as_committed = same_objects(&now, in_head);
                wanted = if is_as_committed { &now } else { in_head };
                why = "it is part of a commit that stays";
            }
            if wanted.iter().any(|it| missing.contains(&it.id)) {
                (wanted, why) = (&now, PRUNED);
            } else if now.is_empty() && !wanted.is_empty() && is_blocked(&index, path) {
                (wanted, why) = (&now, "someone else has staged another path in its place");
            }
            if edits.first().is_some_and(|it| it.0 != wanted) {
                let path = String::from_utf8_lossy(path);
                reversal.leave(format!("{path} in the index{place}"), why);
            }
            if wanted != now {
                moved += 1;
                index.stat_data.remove(path);
                index.entries.insert(path.clone(), wanted.to_vec());
            }
        }
    }
    if moved > 0 {
        let (paths, go) = (count(moved, "path"), if moved == 1 { "goes" } else { "go" });
        (reversal.summary).push(format!("{paths} in the index{place} {go} back"));
    }
    let is_clean = refs.left.is_empty() && reversal.left.len() == left_before;
    if is_clean && files.untouched([file])? && (is_quiet || moved > 0) {
        reversal.write(file, files.original(file)?);
    } else if moved > 0 {
        // Git distrusts stat data that is as new as the index, and a newer index would hide that.
        let written = files.modified(file)?.unwrap_or_default().as_secs();
        index.stat_data.retain(|_, it| {
            u64::from(u32::from_be_bytes([it[8], it[9], it[10], it[11]])) < written
        });
        let is_version_4 = content.is_some_and(|it| it.get(7) == Some(&4));
        let bytes = index.to_bytes(git, if is_version_4 { 4 } else { 3 })?;
        reversal.write(file, Some(bytes));
    }
    Ok(())
}

fn same_objects(one: &[IndexEntry], other: &[IndexEntry]) -> bool {
    let [one, other] = [one, other].map(|all| all.iter().map(|it| (it.mode, &it.id)));
    one.eq(other)
}

/// Whether the index has a file above this path, or below it.
fn is_blocked(index: &Index, path: &[u8]) -> bool {
    let below = [path, b"/"].concat()..[path, b"0"].concat();
    index.entries.range(below).any(|it| !it.1.is_empty())
        || (0..path.len()).any(|at| path[at] == b'/' && !index.get(&path[..at]).is_empty())
}

pub fn tree(git: &Plumbing, commit: Option<&str>) -> io::Result<Index> {
    let parse = |line: &[u8]| {
        let (fields, path) = line.split_at(line.iter().position(|it| *it == b'\t')?);
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        let entry = IndexEntry {
            mode: u32::from_str_radix(fields.next()?, 8).ok()?,
            id: fields.nth(1)?.into(),
            ..IndexEntry::default()
        };
        Some((path[1..].to_vec(), vec![entry]))
    };
    let mut tree = Index::default();
    if let Some(commit) = commit {
        let output = git.run(&format!("ls-tree -r -z --full-tree {commit}"), "")?;
        tree.entries = output.split(|it| *it == 0).filter_map(parse).collect();
    }
    Ok(tree)
}

/// The (path, object) pairs that recent commits replaced. The object of a new path is empty.
fn replaced_versions(git: &Plumbing, commit: Option<&str>) -> BTreeSet<(Vec<u8>, String)> {
    let log = "log -1000 --first-parent -m --root --format= --raw -z --no-abbrev --no-renames";
    let output = commit.and_then(|it| git.run(&format!("{log} {it} --"), "").ok());
    let fields = Vec::from_iter(output.iter().flat_map(|it| it.split(|byte| *byte == 0)));
    let version = |pair: &[&[u8]]| {
        let id = str::from_utf8(pair[0]).ok()?.split(' ').nth(2)?;
        Some((pair[1].to_vec(), if is_zero(id) { "" } else { id }.into()))
    };
    fields.chunks_exact(2).filter_map(version).collect()
}
