//! Sorts the files of a git folder by how they are taken back.

use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// `HEAD`, or a loose ref.
    Ref,
    PackedRefs,
    Reflog,
    Reftable,
    Index,
    /// The unchanging half of a split index.
    SharedIndex,
    /// Part of an unfinished merge, rebase, cherry-pick, revert or bisection.
    Operation,
    /// `ORIG_HEAD`, `COMMIT_EDITMSG` and the like.
    Bookkeeping,
}

/// Splits a path into its linked worktree's folder, which is empty for the main one, and the rest.
pub fn split_worktree(path: &Path) -> (PathBuf, PathBuf) {
    let (mut parts, depth) = (
        path.iter(),
        if path.starts_with("worktrees") { 2 } else { 0 },
    );
    (parts.by_ref().take(depth).collect(), parts.collect())
}

pub fn of(path: &Path) -> Option<Kind> {
    let is_plain = (path.components()).all(|it| matches!(it, Component::Normal(_)));
    if !is_plain || path.extension().is_some_and(|it| it == "lock") {
        return None;
    }
    let (_, rest) = split_worktree(path);
    let first = rest.iter().next()?.to_str()?;
    let operations = ["MERGE_", "CHERRY_PICK_", "REVERT_", "REBASE_", "BISECT_"];
    Some(match (first, rest.iter().count() > 1) {
        ("HEAD", false) | ("refs", true) => Kind::Ref,
        ("packed-refs", false) => Kind::PackedRefs,
        ("logs", true) => Kind::Reflog,
        ("reftable", true) => Kind::Reftable,
        ("index", false) => Kind::Index,
        ("rebase-merge" | "rebase-apply" | "sequencer", true) => Kind::Operation,
        (_, false) if first.starts_with("sharedindex.") => Kind::SharedIndex,
        (_, false) if operations.iter().any(|it| first.starts_with(it)) => Kind::Operation,
        ("AUTO_MERGE", false) => Kind::Bookkeeping,
        (_, false) if first.ends_with("_HEAD") || first.ends_with("MSG") => Kind::Bookkeeping,
        _ => return None,
    })
}
