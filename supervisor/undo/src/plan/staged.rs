//! An index entry that someone else has staged stays, even if it holds the session's change. The
//! next commit would record that change, so the owner is told.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_git::LARGEST_INDEX;
use zapbox_git::revert::staged;

use super::merge::merge;
use super::{Nearest, Plan, Role, Step, Touched};
use crate::disk::Shape;
use crate::version::{LARGEST_TEXT, Version};

const WHY: &str =
    "it stays staged, as someone else staged it; `git add` it again before you commit";

pub fn name_what_stays_staged(plan: &mut Plan, touched: &Touched) {
    let mut work_trees = Nearest::new(|top| top.join(".git").exists(), None);
    let mut by_top = HashMap::<_, HashMap<_, _>>::new();
    for step in plan
        .going()
        .filter(|it| it.role == Role::Plain && it.content_differs)
    {
        if step.now.stamp.shape() == Shape::File
            && let Some(top) = step.at.parent().and_then(|it| work_trees.around(it))
            && let Ok(name) = step.at.strip_prefix(&top)
        {
            by_top.entry(top).or_default().insert(name, step);
        }
    }
    let mut left = Vec::new();
    for (top, steps) in by_top {
        let (git, name) = index_of(&top);
        let index = git.join(&name);
        let step = plan.going().find(|step| step.at == index);
        if step.is_some_and(|it| it.then.stamp.is_absent())
            || !Version::at(&index).is_ok_and(|now| touched.is_others(&index, &now))
        {
            continue;
        }
        let content = step.map(|step| step.then.bytes(LARGEST_INDEX));
        let is_undone = |path: &Path| steps.contains_key(path);
        let staged = staged(plan.context, &git, &name, content, is_undone);
        for (path, blob) in staged.unwrap_or_default() {
            let undone = steps.get(path.as_path()).zip(blob);
            if undone.is_some_and(|(step, blob)| holds_change(&blob, step)) {
                left.push((top.join(path), WHY));
            }
        }
    }
    left.sort();
    plan.left.append(&mut left);
}

/// A work tree's common git folder, and its index below that.
fn index_of(top: &Path) -> (PathBuf, PathBuf) {
    let pointer = Version::at(&top.join(".git")).map_or(Vec::new(), |it| it.start(8192));
    let named = pointer.trim_ascii_end().strip_prefix(b"gitdir: ");
    let own = top.join(named.map_or(OsStr::new(".git"), OsStr::from_bytes));
    let own = own.canonicalize().unwrap_or(own);
    let worktrees = own.parent().filter(|it| it.ends_with("worktrees"));
    let common = worktrees.and_then(Path::parent).unwrap_or(&own);
    let index = own.strip_prefix(common).unwrap_or(&own).join("index");
    (common.to_owned(), index)
}

fn holds_change(blob: &[u8], step: &Step) -> bool {
    match [&step.now, &step.then].map(|it| it.bytes(LARGEST_TEXT)) {
        _ if step.then.stamp.is_absent() => true,
        [Some(now), Some(then)] => {
            blob == now || merge(&now, blob, &then).is_some_and(|without| without != blob)
        }
        _ => blob.len() as u64 == step.now.stamp.size,
    }
}
