//! Takes back index entries.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::files::Files;
use super::index_format::{Index, IndexEntry};
use super::kind::Kind;
use super::outcome::RefOutcome;
use super::plumbing::Plumbing;
use super::ref_values::{Refs, resolve};
use super::summary::{count, place};
use super::{CHANGED_SINCE, Draft, PRUNED, edits};
use crate::index::GITLINK;

/// Whether the entries differ from those that the session left.
pub fn changed_since(files: &Files, git: &Plumbing, path: &Path) -> io::Result<bool> {
    let (left, now) = (
        files.edits(path).last().and_then(|it| it.1.clone()),
        files.now(path)?,
    );
    let entries = |content| Index::read(files, git, path, content).map(|it| it.entries);
    Ok(left != now && entries(&left)? != entries(&now)?)
}

pub fn revert(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    draft: &mut Draft,
) -> io::Result<()> {
    let kinds = [Kind::Ref, Kind::Reflog, Kind::Reftable, Kind::Index];
    let is_quiet = refs.left.is_empty()
        && files.untouched(kinds.into_iter().flat_map(|it| files.changed(it)))?;
    for path in files.changed(Kind::Index) {
        let is_quiet = is_quiet && !head_moved_later(files, path)?;
        let head = path.with_file_name("HEAD");
        if refs.now.contains_key(&head) && !refs.wanted.contains_key(&head) {
            draft.contents.insert(path.into(), None);
        } else if let Err(cause) = revert_entries(files, git, refs, path, is_quiet, draft) {
            // An index that the session damaged can still go back as a whole.
            if is_quiet {
                draft.contents.insert(path.into(), files.original(path)?);
                draft
                    .reversal
                    .summary
                    .push(format!("the index{} goes back", place(path)));
            } else if files.now(path)? != files.original(path)? {
                draft.leave(format!("the index{}", place(path)), &cause.to_string());
            }
        }
    }
    for shared in files.changed(Kind::SharedIndex) {
        // Any index but the original one may need a half that the session wrote.
        let (index, original) = (shared.with_file_name("index"), files.original(shared)?);
        if original.is_some() || draft.contents.get(&index) == Some(&files.original(&index)?) {
            draft.contents.insert(shared.into(), original);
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

fn revert_entries(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    file: &Path,
    is_quiet: bool,
    draft: &mut Draft,
) -> io::Result<()> {
    let read = |content| Index::read(files, git, file, content);
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for (before, after) in files.edits(file) {
        let (before, after) = (read(before)?, read(after)?);
        for path in BTreeSet::from_iter(before.entries.keys().chain(after.entries.keys())) {
            if before.get(path) != after.get(path) {
                changed
                    .entry(path.clone())
                    .or_default()
                    .push((before.get(path).to_vec(), after.get(path).to_vec()));
            }
        }
    }
    let changed = changed
        .into_iter()
        .map(|(path, all)| (path, edits::join(all)));
    let mut changed = Vec::from_iter(changed);
    let (head, content) = (file.with_file_name("HEAD"), files.now(file)?);
    let (mut moved, left_before) = (0, draft.reversal.left.len());
    let staged = changed.iter().filter(|it| !it.1.is_empty()).count();
    if staged > 0 {
        let told = format!("{} staged{}", count(staged, "path"), place(file));
        draft.reversal.changes.push(told);
    }
    if !refs.wanted.contains_key(&head) {
        return Ok(());
    }
    let mut index = Index::default();
    if !changed.is_empty() {
        index = read(&content)?;
        let commit = resolve(&refs.wanted, &head).filter(|_| !is_quiet);
        let tree_at = |refs: &Refs| tree(git, resolve(refs, &head).filter(|_| !is_quiet));
        let (committed, was_committed, checked_out) = (
            tree_at(&refs.wanted)?,
            tree_at(&refs.original())?,
            tree_at(&refs.now)?,
        );
        let replaced = replaced_versions(git, commit);
        let earlier = changed.iter().flat_map(|it| &it.1).flat_map(|it| &it.0);
        let missing = git.missing(
            earlier
                .filter(|it| it.mode != GITLINK && !it.is_intent_to_add())
                .map(|it| &it.id),
        )?;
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
                (wanted, why) = (
                    if same_objects(&now, in_head) {
                        &now
                    } else {
                        in_head
                    },
                    "it is part of a commit that stays",
                );
            }
            if wanted.iter().any(|it| missing.contains(&it.id)) {
                (wanted, why) = (&now, PRUNED);
            } else if now.is_empty() && !wanted.is_empty() && is_blocked(&index, path) {
                (wanted, why) = (&now, "someone else has staged another path in its place");
            }
            if edits.first().is_some_and(|it| it.0 != wanted) {
                draft.leave(
                    format!(
                        "{} in the index{}",
                        String::from_utf8_lossy(path),
                        place(file)
                    ),
                    why,
                );
            }
            if wanted != now {
                moved += 1;
                index.stat_data.remove(path);
                index.entries.insert(path.clone(), wanted.to_vec());
            }
        }
    }
    if moved > 0 {
        let verb = if moved == 1 { "goes" } else { "go" };
        draft.reversal.summary.push(format!(
            "{} in the index{} {verb} back",
            count(moved, "path"),
            place(file)
        ));
    }
    let is_clean = refs.left.is_empty() && draft.reversal.left.len() == left_before;
    if is_clean && files.untouched([file])? && (is_quiet || moved > 0) {
        draft.contents.insert(file.into(), files.original(file)?);
    } else if moved > 0 {
        // Git distrusts stat data that is as new as the index, and a newer index would hide that.
        let written = files.modified(file)?.unwrap_or_default().as_secs();
        index.stat_data.retain(|_, it| {
            u64::from(u32::from_be_bytes([it[8], it[9], it[10], it[11]])) < written
        });
        let version = if content.is_some_and(|it| it.get(7) == Some(&4)) {
            4
        } else {
            3
        };
        draft
            .contents
            .insert(file.into(), Some(index.to_bytes(git, version)?));
    }
    Ok(())
}

fn same_objects(one: &[IndexEntry], other: &[IndexEntry]) -> bool {
    one.iter()
        .map(|it| (it.mode, &it.id))
        .eq(other.iter().map(|it| (it.mode, &it.id)))
}

/// Whether the index has a file above this path, or below it.
fn is_blocked(index: &Index, path: &[u8]) -> bool {
    let mut below = index
        .entries
        .range([path, b"/"].concat()..[path, b"0"].concat());
    below.any(|it| !it.1.is_empty())
        || (0..path.len()).any(|at| path[at] == b'/' && !index.get(&path[..at]).is_empty())
}

pub fn tree(git: &Plumbing, commit: Option<&str>) -> io::Result<Index> {
    let Some(commit) = commit else {
        return Ok(Index::default());
    };
    let parse = |line: &[u8]| {
        let (fields, path) = line.split_at(line.iter().position(|it| *it == b'\t')?);
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        let (mode, id) = (
            u32::from_str_radix(fields.next()?, 8).ok()?,
            fields.nth(1)?.into(),
        );
        Some((
            path[1..].to_vec(),
            vec![IndexEntry {
                mode,
                id,
                ..IndexEntry::default()
            }],
        ))
    };
    let output = git.run(&format!("ls-tree -r -z --full-tree {commit}"), "")?;
    Ok(Index {
        entries: output.split(|it| *it == 0).filter_map(parse).collect(),
        ..Index::default()
    })
}

/// The (path, object) pairs that recent commits replaced. The object of a new path is empty.
fn replaced_versions(git: &Plumbing, commit: Option<&str>) -> BTreeSet<(Vec<u8>, String)> {
    let arguments =
        "log -1000 --first-parent -m --root --format= --raw -z --no-abbrev --no-renames";
    let output = commit
        .and_then(|it| git.run(&format!("{arguments} {it} --"), "").ok())
        .unwrap_or_default();
    let fields = Vec::from_iter(output.split(|it| *it == 0));
    let version = |pair: &[&[u8]]| {
        let id = str::from_utf8(pair[0]).ok()?.split(' ').nth(2)?;
        Some((
            pair[1].to_vec(),
            if id.contains(|it| it != '0') {
                id.into()
            } else {
                String::new()
            },
        ))
    };
    fields.chunks_exact(2).filter_map(version).collect()
}
