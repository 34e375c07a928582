//! Takes back refs that are kept in reftables: all of them, or none.

use std::io;
use std::path::Path;

use super::files::{Files, cannot_read, lines, path_from};
use super::kind::Kind;
use super::plumbing::Plumbing;
use super::ref_values::{RefOutcome, Refs, is_head, resolve, set};
use super::{Content, PRUNED, Reversal, edits, index};
use crate::refs::{Target, reftable};

const CHANGED: &str = "someone else has changed refs since, and reftables go back only as a whole";

pub fn read_now(files: &Files) -> io::Result<Refs> {
    let now = read(files, |list| files.now(list))?;
    now.ok_or_else(|| io::Error::other("one of git's reftables is missing"))
}

pub fn revert(files: &Files, git: &Plumbing, reversal: &mut Reversal) -> io::Result<RefOutcome> {
    let mut refs = RefOutcome::new(read_now(files)?);
    let before = read(files, |list| files.original(list))?;
    let Some((before, after)) = before.zip(read(files, |list| files.left(list))?) else {
        reversal.leave("the refs", CHANGED);
        reversal.changes.push("refs changed".into());
        refs.left.insert("HEAD".into());
        return Ok(refs);
    };
    let changed = edits::differing(&before, &after);
    let mut has_staged_work = false;
    for &name in &changed {
        let edit = (before.get(name).cloned(), after.get(name).cloned());
        if is_head(name) && edit.0.is_none() && refs.now.contains_key(name) {
            has_staged_work |= index::changed_since(files, git, &name.with_file_name("index"))?;
        }
        refs.edits.insert(name.clone(), vec![edit]);
    }
    // Beside reftables, `HEAD` and `refs/heads` are only placeholders.
    let paths = || {
        files
            .changed(Kind::Reftable)
            .chain(files.changed(Kind::Ref))
    };
    // Someone else may have checked out the session's branch in a worktree of their own.
    let is_stranded =
        |it: &Path| is_head(it) && it != Path::new("HEAD") && resolve(&before, it).is_none();
    let why = if has_staged_work {
        "someone else has staged changes in the session's worktree"
    } else if !files.untouched(paths())? || before.keys().any(|it| is_stranded(it)) {
        CHANGED
    } else if !git.missing(before.values())?.is_empty() {
        PRUNED
    } else {
        for path in paths() {
            reversal.write(path, files.original(path)?);
        }
        refs.wanted = before;
        return Ok(refs);
    };
    for name in changed {
        if refs.now.get(name) != before.get(name) {
            refs.leave(name, why, reversal);
        }
    }
    Ok(refs)
}

/// Reads the refs in one version of each worktree's list of tables, unless a table is gone.
fn read(files: &Files, version: impl Fn(&Path) -> io::Result<Content>) -> io::Result<Option<Refs>> {
    let mut refs = Refs::new();
    for worktree in files.worktrees()? {
        for name in lines(&version(&worktree.join("reftable/tables.list"))?) {
            // Someone else may have merged the table away.
            let path = worktree.join("reftable").join(path_from(name));
            let Some(table) = files.any_version(&path)? else {
                return Ok(None);
            };
            let records =
                reftable(&table).ok_or_else(|| cannot_read(&path, io::ErrorKind::InvalidData))?;
            // `ORIG_HEAD` and its kind are only bookkeeping.
            let is_ref = |name: &str| name == "HEAD" || name.starts_with("refs/");
            for (name, target) in records.into_iter().filter(|it| is_ref(&it.0)) {
                let value = target.map(|target| match target {
                    Target::Id(id) => id,
                    Target::Name(other) => format!("ref: {other}"),
                });
                set(&mut refs, &worktree.join(name), value);
            }
        }
    }
    Ok(Some(refs))
}
