//! An index entry that someone else has staged stays, even if it holds the session's change. The
//! next commit would record that change, so the owner is told.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use zapbox_git::revert::staged;

use super::git_state::LARGEST;
use super::merge::merge;
use super::{Plan, Role, Step, Touched};
use crate::disk::Shape;
use crate::version::{LARGEST_TEXT, Version};

pub fn name_what_stays_staged(plan: &mut Plan, touched: &Touched) {
    let (mut known, mut by_top) = (HashMap::new(), HashMap::<_, HashMap<_, _>>::new());
    let is_undone = |step: &&Step| {
        step.role == Role::Plain
            && step.held.is_none()
            && step.content_differs
            && step.now.stamp.shape() == Shape::File
    };
    for step in plan.steps.iter().filter(is_undone) {
        let mut above = step.at.ancestors().skip(1);
        if let Some(top) =
            above.find(|it| *known.entry(*it).or_insert_with(|| it.join(".git").exists()))
        {
            by_top
                .entry(top)
                .or_default()
                .insert(step.at.strip_prefix(top).unwrap_or(top), step);
        }
    }
    let mut left = Vec::new();
    for (top, steps) in by_top {
        let (git, name) = index_of(top);
        let index = git.join(&name);
        let step = plan
            .steps
            .iter()
            .find(|step| step.at == index && step.held.is_none());
        if step.is_some_and(|it| it.then.stamp.is_absent())
            || !Version::at(&index).is_ok_and(|now| touched.is_others(&index, &now))
        {
            continue;
        }
        let content = step.map(|step| step.then.bytes(LARGEST));
        for (path, blob) in
            staged(&git, &name, content, |path| steps.contains_key(path)).unwrap_or_default()
        {
            if steps
                .get(path.as_path())
                .zip(blob)
                .is_some_and(|(step, blob)| holds_change(&blob, step))
            {
                let why = "it stays staged, as someone else staged it; `git add` it again before you commit";
                left.push((top.join(path), why.to_owned()));
            }
        }
    }
    left.sort();
    plan.left.append(&mut left);
}

/// A work tree's common git folder, and its index below that.
fn index_of(top: &Path) -> (PathBuf, PathBuf) {
    let pointer = Version::at(&top.join(".git"))
        .ok()
        .and_then(|it| it.bytes(8192));
    let named = pointer
        .as_deref()
        .and_then(|line| line.trim_ascii_end().strip_prefix(b"gitdir: "));
    let own = top.join(named.map_or(OsStr::new(".git"), OsStr::from_bytes));
    let own = own.canonicalize().unwrap_or(own);
    let common = own
        .parent()
        .filter(|it| it.ends_with("worktrees"))
        .and_then(Path::parent)
        .unwrap_or(&own);
    (
        common.to_owned(),
        own.strip_prefix(common).unwrap_or(&own).join("index"),
    )
}

fn holds_change(blob: &[u8], step: &Step) -> bool {
    let texts = step
        .now
        .bytes(LARGEST_TEXT)
        .zip(step.then.bytes(LARGEST_TEXT));
    step.then.stamp.is_absent()
        || texts.map_or(blob.len() as u64 == step.now.stamp.size, |(now, then)| {
            blob == now || merge(&now, blob, &then).is_some_and(|without| without != blob)
        })
}
