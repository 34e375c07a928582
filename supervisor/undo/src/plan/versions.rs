//! What one path should hold once a session's edits are taken out of it.

use super::Held;
use super::layout::Edit;
use super::merge::merge;
use crate::disk::Shape;
use crate::record::Kind;
use crate::version::{LARGEST_TEXT, Version};

impl<'a> Edit<'a> {
    /// Opening a file for writing is no change.
    pub fn is_change(&self) -> bool {
        let (before, Some(after)) = (&self.before, &self.after) else {
            return true;
        };
        let is_same = match (before.digest, after.digest) {
            _ if self.kind == Kind::Metadata || !before.stamp.has_content() => true,
            (Some(one), Some(other)) => one == other,
            // A size and a time can be imitated, and the time of the last change cannot.
            _ => before.stamp.changed == after.stamp.changed || before.stamp.size == 0,
        };
        // Whoever else has only touched the file has not made that the session's doing.
        let is_alike = before.stamp.looks_like(&after.stamp)
            || (self.is_shared && before.stamp.mode == after.stamp.mode);
        !(is_same && is_alike) || (self.kind == Kind::Unsaved && self.history.is_format_1)
    }

    /// What the session left. For a change with no record of that, `now` if its time shows it to be.
    pub fn left<'v>(&'v self, now: &'v Version) -> Result<&'v Version, Held> {
        let history = self.history;
        match (&self.after, history.ended) {
            (Some(after), _) => Ok(after),
            // An undo that died was at work on this very path.
            _ if history.is_running || history.heading.undoes.is_some() => Ok(now),
            // Nothing dates an absence, and a folder's time moves with its entries. To restore the
            // one costs nobody anything, and the other goes only when it is empty.
            _ if matches!(now.stamp.shape(), Shape::Absent | Shape::Folder) => Ok(now),
            _ if history.damage.is_some() => Err(Held::Damaged),
            (None, Some(end)) if now.stamp.changed <= end => Ok(now),
            (None, Some(_)) => Err(Held::ChangedSince),
            (None, None) => Err(Held::Unknown),
        }
    }

    /// Whether `now` has the content that this edit left.
    pub fn has_left(&self, now: &Version) -> bool {
        self.left(now).is_ok_and(|left| left.same_content(now))
    }

    /// Takes in `next` if nobody else changed the path in between, and else gives it back.
    fn join(&mut self, mut next: Edit<'a>) -> Option<Edit<'a>> {
        // With no record of its end, it was the session that went on with it.
        let left = self.after.get_or_insert(next.before.clone()).clone();
        let goes_on = match left.digest.zip(next.before.digest) {
            Some((one, other)) => one == other && left.stamp.mode == next.before.stamp.mode,
            None => left.stamp.continues(&next.before.stamp),
        };
        if !goes_on || self.is_shared || next.is_shared {
            return Some(next);
        }
        if let Some(after) = next.after.as_mut().filter(|_| next.kind == Kind::Metadata) {
            (after.digest, after.source) = (left.digest, left.source);
        }
        // A copy of the first content may have been made only now.
        let is_first = self.kind == Kind::Metadata
            || !self.is_change()
            || self.before.stamp.continues(&next.before.stamp);
        if is_first
            && next.kind == Kind::Content
            && !next.before.is_missing()
            && (self.before.is_missing() || self.kind != Kind::Content)
        {
            (self.before.digest, self.before.source, self.kind) =
                (next.before.digest, next.before.source, Kind::Content);
        } else if self.kind == Kind::Metadata {
            self.kind = next.kind;
        }
        (self.after, self.history) = (next.after, next.history);
        None
    }
}

/// Joins the edits between which nobody else changed the path.
pub fn runs(edits: Vec<Edit>) -> Vec<Edit> {
    let mut runs: Vec<Edit> = Vec::new();
    for edit in edits {
        let unjoined = match runs.last_mut() {
            Some(last) => last.join(edit),
            None => Some(edit),
        };
        runs.extend(unjoined);
    }
    runs
}

/// Takes the runs out of `now`, the latest first. Returns how far that got, and why no further.
/// A merged file is dated `time`.
pub fn take_back(runs: &[Edit], now: &Version, force: bool, time: i128) -> (Version, Option<Held>) {
    let mut current = now.clone();
    for run in runs.iter().rev().filter(|run| run.is_change()) {
        current = match take_back_one(run, &current, time) {
            Ok(earlier) => earlier,
            Err(held) if force && held.yields_to_force() => match run.kind {
                Kind::Metadata => with_mode(current, run.before.stamp.mode),
                _ => run.before.clone(),
            },
            Err(held) => return (current, Some(held)),
        };
    }
    (current, None)
}

fn take_back_one(run: &Edit, current: &Version, time: i128) -> Result<Version, Held> {
    let before = &run.before;
    let is_back = || run.kind != Kind::Metadata && current.same_content(before);
    if run.kind == Kind::Unsaved && (run.history.is_format_1 || !before.stamp.is_absent()) {
        return Err(Held::Unsaved);
    }
    let left = match run.left(current) {
        Err(_) if is_back() && current.stamp.mode == before.stamp.mode => {
            return Ok(current.clone());
        }
        left => left?,
    };
    // A mode that someone else has set since stays.
    let is_same_shape = current.stamp.shape() == before.stamp.shape();
    let mode = match is_same_shape && current.stamp.mode != left.stamp.mode {
        true => current.stamp.mode,
        false => before.stamp.mode,
    };
    if run.kind == Kind::Metadata {
        // It may be another file by now, whose owner chose its mode.
        let is_other =
            current.stamp.identity != left.stamp.identity && !current.stamp.looks_like(&left.stamp);
        if is_other && is_same_shape && mode & !current.stamp.mode != 0 {
            return Err(Held::ChangedSince);
        }
        let mut earlier = current.clone();
        if is_same_shape {
            earlier.stamp.mode = mode;
            if current.stamp.modified == left.stamp.modified {
                earlier.stamp.modified = before.stamp.modified;
            }
        }
        return Ok(earlier);
    }
    if !run.is_shared && current.same_content(left) {
        return Ok(with_mode(before.clone(), mode));
    }
    if is_back() {
        return Ok(with_mode(current.clone(), mode));
    }
    if run.is_shared {
        return Err(Held::Shared);
    }
    if before.same_content(left) {
        return Ok(with_mode(current.clone(), mode));
    }
    let text = |it: &Version| (it.stamp.shape() == Shape::File).then(|| it.bytes(LARGEST_TEXT))?;
    let merged = (|| merge(&text(left)?, &text(current)?, &text(before)?))();
    let mut merged = Version::of_bytes(merged.ok_or(Held::ChangedSince)?, mode, time);
    merged.stamp.identity = current.stamp.identity;
    merged.stamp.links = current.stamp.links.min(before.stamp.links);
    Ok(merged)
}

fn with_mode(mut version: Version, mode: u32) -> Version {
    let shape = version.stamp.shape();
    let earlier = std::mem::replace(&mut version.stamp.mode, mode);
    if version.stamp.shape() != shape {
        version.stamp.mode = earlier;
    }
    version
}
