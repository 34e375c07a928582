//! Takes back refs that are kept in reftables: all of them, or none.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::files::{Files, cannot_read, lines, path_from};
use super::kind::Kind;
use super::outcome::RefOutcome;
use super::plumbing::Plumbing;
use super::ref_values::{Refs, is_head, resolve, set};
use super::{Content, Draft, PRUNED, index, summary};
use crate::refs::{Target, reftable};

const CHANGED: &str = "someone else has changed refs since, and reftables go back only as a whole";

pub fn revert(files: &Files, git: &Plumbing, draft: &mut Draft) -> io::Result<RefOutcome> {
    let now = read(files, |list| files.now(list))?
        .ok_or_else(|| io::Error::other("one of git's reftables is missing"))?;
    let before = read(files, |list| files.original(list))?;
    let after = read(files, |list| {
        files
            .edits(list)
            .last()
            .map_or_else(|| files.now(list), |it| Ok(it.1.clone()))
    })?;
    let (Some(before), Some(after)) = (before, after) else {
        draft.leave("the refs", CHANGED);
        draft.reversal.changes.push("refs changed".into());
        return Ok(RefOutcome {
            wanted: now.clone(),
            now,
            left: ["HEAD".into()].into(),
            ..RefOutcome::default()
        });
    };
    let mut refs = RefOutcome {
        wanted: now.clone(),
        now,
        ..RefOutcome::default()
    };
    for name in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let edit = (before.get(name).cloned(), after.get(name).cloned());
        if edit.0 != edit.1 {
            refs.edits.insert(name.clone(), vec![edit]);
        }
    }
    // Beside reftables, `HEAD` and `refs/heads` are only placeholders.
    let paths = Vec::from_iter(
        files
            .changed(Kind::Reftable)
            .chain(files.changed(Kind::Ref)),
    );
    // Someone else may have checked out the session's branch in a worktree of their own.
    let is_stranded =
        |it: &Path| is_head(it) && it != Path::new("HEAD") && resolve(&before, it).is_none();
    let mut has_staged_work = false;
    for head in refs
        .now
        .keys()
        .filter(|it| is_head(it) && !before.contains_key(*it) && refs.edits.contains_key(*it))
    {
        has_staged_work |= index::changed_since(files, git, &head.with_file_name("index"))?;
    }
    let why = if has_staged_work {
        "someone else has staged changes in the session's worktree"
    } else if !files.untouched(paths.iter().copied())? || before.keys().any(|it| is_stranded(it)) {
        CHANGED
    } else if !git.missing(before.values())?.is_empty() {
        PRUNED
    } else {
        for path in paths {
            draft.contents.insert(path.into(), files.original(path)?);
        }
        return Ok(RefOutcome {
            wanted: before,
            ..refs
        });
    };
    refs.left = refs
        .edits
        .keys()
        .filter(|it| refs.now.get(*it) != before.get(*it))
        .cloned()
        .collect();
    refs.left
        .iter()
        .for_each(|name| draft.leave(summary::full_name(name), why));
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
            for (name, target) in records
                .into_iter()
                .filter(|it| it.0 == "HEAD" || it.0.starts_with("refs/"))
            {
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
