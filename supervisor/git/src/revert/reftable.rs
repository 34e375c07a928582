//! Takes back refs that are kept in reftables: all of them, or none.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::files::{Files, lines, path_from};
use super::kind::Kind;
use super::plumbing::Plumbing;
use super::ref_values::{Refs, is_head, resolve};
use super::refs::Outcome;
use super::{Content, Draft, PRUNED, index, summary};

const CHANGED: &str = "someone else has changed refs since, and reftables go back only as a whole";

pub fn revert(files: &Files, git: &Plumbing, draft: &mut Draft) -> io::Result<Outcome> {
    git.make_repository("tables", "refstorage=reftable\n")?;
    let now = read(files, git, |list| files.now(list))?
        .ok_or_else(|| io::Error::other("one of git's reftables is missing"))?;
    let before = read(files, git, |list| files.original(list))?;
    let after = read(files, git, |list| {
        files
            .edits(list)
            .last()
            .map_or_else(|| files.now(list), |it| Ok(it.1.clone()))
    })?;
    let (Some(before), Some(after)) = (before, after) else {
        draft.leave("the refs", CHANGED);
        draft.reversal.changes.push("refs changed".into());
        return Ok(Outcome {
            wanted: now.clone(),
            now,
            left: ["HEAD".into()].into(),
            ..Outcome::default()
        });
    };
    let mut refs = Outcome {
        wanted: now.clone(),
        now,
        ..Outcome::default()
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
        return Ok(Outcome {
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
fn read(
    files: &Files,
    git: &Plumbing,
    version: impl Fn(&Path) -> io::Result<Content>,
) -> io::Result<Option<Refs>> {
    let mut refs = Refs::new();
    for worktree in files.worktrees()? {
        let mut list = Vec::new();
        for (number, name) in lines(&version(&worktree.join("reftable/tables.list"))?).enumerate() {
            // A table never changes, so any copy will do. Someone else may have merged it away.
            let path = worktree.join("reftable").join(path_from(name));
            let copy = files
                .edits(&path)
                .iter()
                .find_map(|it| it.0.clone().or(it.1.clone()));
            let Some(table) = copy.or(files.now(&path)?) else {
                return Ok(None);
            };
            git.write(format!("tables/reftable/{number}.ref"), &table)?;
            list.push(format!("{number}.ref\n"));
        }
        git.write("tables/reftable/tables.list", list.concat().as_bytes())?;
        let output = git.run_in(
            "tables",
            "for-each-ref --format=%(refname):%(objectname)",
            "",
        )?;
        let output = String::from_utf8_lossy(&output);
        refs.extend(
            output
                .lines()
                .filter_map(|it| it.split_once(':'))
                .map(|it| (worktree.join(it.0), it.1.to_owned())),
        );
        let head = git
            .run_in("tables", "symbolic-ref HEAD", "")
            .map(|it| [b"ref: ", &it[..]].concat());
        let head = head.or_else(|_| git.run_in("tables", "rev-parse --verify HEAD", ""));
        refs.extend(super::ref_values::loose(&head.ok()).map(|it| (worktree.join("HEAD"), it)));
    }
    Ok(Some(refs))
}
