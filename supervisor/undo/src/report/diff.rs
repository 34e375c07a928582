//! `zapbox diff`: what an undo would take back, told forwards.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use similar::{ChangeTag, TextDiff};
use zapbox_base::Shown;

use super::{gaps, paths, repositories, step_name, text};
use crate::disk::Shape;
use crate::plan::{Held, LONGEST_COMPARISON, Role, Step};
use crate::version::{LARGEST_TEXT, Version};
use crate::{History, Plan};

/// Once `room` bytes are filled, the lines of further files are left out.
pub fn diff(plan: &Plan, mut room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let shows = |step: &&Step| {
        let differs = step.content_differs || step.then.stamp.mode != step.now.stamp.mode;
        // A rebase's to-do list is git's own state, and can run a program.
        (differs || step.moves)
            && (step.role == Role::Plain || step.at.ends_with("git-rebase-todo"))
    };
    for step in plan.steps.iter().filter(shows) {
        let shown = show(step, plan.history, room == 0);
        room = room.saturating_sub(shown.len());
        lines.push(shown);
    }
    let count = lines.len();
    lines.extend(repositories(plan, |it| &it.changes));
    lines.extend(gaps(plan));
    lines.push(format!("{} changed", paths(count)));
    lines
}

fn show(step: &Step, history: &History, stat: bool) -> String {
    let (old, new) = match &step.own_change {
        Some((old, new)) => (old, new),
        None => (&step.then, &step.now),
    };
    let (then, now) = (old.stamp, new.stamp);
    let name = step_name(step, &step.at, history);
    let mut notes = Vec::from_iter(step.held.map(|held| held.why().to_owned()));
    let verb = match (then.shape(), now.shape()) {
        _ if step.held == Some(Held::Unsaved) => "unsaved",
        _ if step.moves && step.at != step.to && (now.is_absent() || !then.is_absent()) => {
            notes.push(format!("from {}", step_name(step, &step.to, history)));
            "renamed"
        }
        (Shape::Absent, _) => "added",
        (_, Shape::Absent) => "deleted",
        (then, now) if then != now => {
            notes.push(format!("{} -> {}", noun(then), noun(now)));
            "replaced"
        }
        _ => "modified",
    };
    if then.shape() == now.shape() && then.mode != now.mode {
        let (old, new) = (then.permissions(), now.permissions());
        notes.push(format!("mode {old:03o} -> {new:03o}"));
    }
    // Of a file that holds someone else's change too, only the session's own is shown.
    let is_own = step.own_change.is_some() || step.held.is_none_or(|held| held == Held::PlaceTaken);
    let patch = match step.content_differs && is_own && !old.is_missing() && !new.is_missing() {
        true => compare(old, new, &mut notes),
        false => Vec::new(),
    };
    let mut shown = format!("  {verb:8}  {name}");
    if !notes.is_empty() {
        shown += &format!("  ({})", notes.join("; "));
    }
    if !stat && !patch.is_empty() {
        let side = |shape, prefix| match shape {
            Shape::File => format!("{prefix}/{}", name.trim_start_matches('/')),
            _ => "/dev/null".to_owned(),
        };
        let (old, new) = (side(then.shape(), 'a'), side(now.shape(), 'b'));
        shown += &format!("\n--- {old}\n+++ {new}\n{}\n", patch.join("\n"));
    }
    shown
}

fn compare(old: &Version, new: &Version, notes: &mut Vec<String>) -> Vec<String> {
    let mut side = |it: &Version, link: &str| {
        let mut bytes = it.bytes(LARGEST_TEXT)?;
        if it.stamp.shape() == Shape::Link {
            notes.push(format!("{link} {}", Shown::text(OsStr::from_bytes(&bytes))));
            bytes.clear();
        }
        String::from_utf8(bytes)
            .ok()
            .filter(|it| !it.contains('\0'))
    };
    let sizes = (old.stamp.content_size(), new.stamp.content_size());
    let Some((old, new)) = side(old, "was a link to").zip(side(new, "a link to")) else {
        notes.push(format!("binary or large, {} -> {} bytes", sizes.0, sizes.1));
        return Vec::new();
    };
    let lines = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff =
        (TextDiff::configure().timeout(LONGEST_COMPARISON)).diff_slices(&lines[0], &lines[1]);
    let (mut patch, mut added, mut removed) = (Vec::new(), 0, 0);
    for hunk in diff.unified_diff().iter_hunks() {
        patch.push(hunk.header().to_string());
        for change in hunk.iter_changes() {
            added += usize::from(change.tag() == ChangeTag::Insert);
            removed += usize::from(change.tag() == ChangeTag::Delete);
            let line = change.value().strip_suffix('\n');
            let shown = text(line.unwrap_or(change.value()));
            patch.push(format!("{}{shown}", change.tag()));
            if line.is_none() {
                patch.push("\\ No newline at end of file".into());
            }
        }
    }
    if added + removed > 0 {
        notes.push(format!("+{added} -{removed}"));
    }
    patch
}

fn noun(shape: Shape) -> &'static str {
    match shape {
        Shape::Absent => "nothing",
        Shape::File => "file",
        Shape::Folder => "folder",
        Shape::Link => "link",
        Shape::Fifo => "FIFO",
        Shape::Other => "socket",
    }
}
