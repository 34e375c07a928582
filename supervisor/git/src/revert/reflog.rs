//! Takes back reflog entries. The stash is a reflog too.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::files::{Files, lines};
use super::kind::{Kind, split_worktree};
use super::plumbing::Plumbing;
use super::ref_values::{RefOutcome, STASH, Value, is_remote, resolve, target};
use super::{Content, PRUNED, Reversal};
use crate::refs::is_zero;

#[derive(Clone, PartialEq)]
pub struct LogEntry {
    pub old: String,
    pub new: String,
    /// The line from the new id on. It identifies the entry, since dropping a stash rewrites `old`.
    key: Vec<u8>,
}

impl LogEntry {
    fn message(&self) -> String {
        let line = String::from_utf8_lossy(&self.key);
        let (_, message) = line.split_once('\t').unwrap_or_default();
        message.trim().to_owned()
    }
}

pub fn path_of(name: &Path) -> PathBuf {
    let (worktree, name) = split_worktree(name);
    worktree.join("logs").join(name)
}

pub fn parse(content: &Content) -> Vec<LogEntry> {
    let word = |bytes: &[u8]| {
        let first = bytes.split(|it| *it == b' ').next().unwrap_or_default();
        String::from_utf8_lossy(first).into_owned()
    };
    let entry = |line: &[u8]| {
        let key = line.splitn(2, |it| *it == b' ').nth(1)?;
        Some(LogEntry {
            old: word(line),
            new: word(key),
            key: key.to_vec(),
        })
    };
    lines(content).filter_map(entry).collect()
}

/// One reflog, and what the session did to it.
#[derive(Default)]
pub struct Log {
    path: PathBuf,
    entries: Vec<LogEntry>,
    added: Vec<LogEntry>,
    removed: Vec<LogEntry>,
    /// Every entry that the session found, in order.
    found: Vec<LogEntry>,
}

fn keys(entries: &[LogEntry]) -> BTreeSet<Vec<u8>> {
    entries.iter().map(|it| it.key.clone()).collect()
}

pub fn without(entries: &[LogEntry], others: &[LogEntry]) -> Vec<LogEntry> {
    let others = keys(others);
    let rest = entries.iter().filter(|it| !others.contains(&it.key));
    rest.cloned().collect()
}

impl Log {
    pub fn read(files: &Files, name: &Path) -> io::Result<Self> {
        let mut log = Log {
            path: path_of(name),
            entries: parse(&files.now(path_of(name))?),
            ..Log::default()
        };
        for (before, after) in files.edits(&log.path) {
            let (before, after) = (parse(before), parse(after));
            let gone = without(&before, &after);
            log.removed.extend(without(&gone, &log.added));
            log.added = [without(&log.added, &gone), without(&after, &before)].concat();
            log.found.extend(without(&before, &log.found));
        }
        Ok(log)
    }

    pub fn has_entries_of_others(&self) -> bool {
        !without(&self.entries, &self.added).is_empty()
    }

    /// Whether someone has committed or checked out since the session last moved this `HEAD`.
    pub fn was_used_since(&self) -> bool {
        let Some(last) = self.added.last() else {
            return false;
        };
        let mut later = (self.entries.iter().rev()).take_while(|it| it.key != last.key);
        self.entries.last().is_some_and(|it| it.new != last.new)
            || later.any(|it| it.message().starts_with("checkout:"))
    }

    /// Whether the log shows this move to be someone else's. An undo shows its own by what it removes.
    pub fn is_move_of_others(&self, before: &Value, after: &Value) -> bool {
        let has = |entries: &[LogEntry], value: &Value| {
            entries.iter().any(|it| Some(&it.new) == value.as_ref())
        };
        has(&self.entries, after) && !has(&self.added, after) && !has(&self.removed, before)
    }

    /// Whether the session, as far as it was logged, ever moved away from this commit.
    pub fn may_have_left(&self, commit: &str) -> bool {
        let leaves = |it: &LogEntry| it.old == commit || is_zero(&it.old);
        self.added.is_empty() || self.added.iter().any(leaves)
    }

    /// Whether the session wrote the first entry.
    pub fn is_new(&self) -> bool {
        self.found.is_empty() && !self.added.is_empty() && !self.has_entries_of_others()
    }

    /// Puts back the entries that the session removed. Returns them, and those that are pruned.
    fn bring_back(&mut self, git: &Plumbing) -> io::Result<(Vec<LogEntry>, Vec<LogEntry>)> {
        let absent = without(&self.removed, &self.entries);
        let missing = git.missing(absent.iter().flat_map(|it| [&it.old, &it.new]))?;
        let is_stash = self.path == path_of(Path::new(STASH));
        let is_sound =
            |it: &LogEntry| !missing.contains(&it.new) && (is_stash || !missing.contains(&it.old));
        let (back, pruned): (Vec<_>, Vec<_>) = absent.into_iter().partition(is_sound);
        let (returning, mut place) = (keys(&back), 0);
        for entry in self.found.iter().filter(|_| !back.is_empty()) {
            if returning.contains(&entry.key) {
                self.entries.insert(place, entry.clone());
            }
            let found = (self.entries[place..].iter()).position(|it| it.key == entry.key);
            place += found.map_or(0, |it| it + 1);
        }
        Ok((back, pruned))
    }

    fn write(&self, files: &Files, reversal: &mut Reversal) -> io::Result<()> {
        let original = files.original(&self.path)?;
        if self.entries == parse(&original) {
            reversal.write(&self.path, original);
        } else if self.entries != parse(&files.now(&self.path)?) {
            let line = |it: &LogEntry| [it.old.as_bytes(), b" ", &it.key].concat();
            let text = Vec::from_iter(self.entries.iter().flat_map(line));
            reversal.write(&self.path, Some(text).filter(|it| !it.is_empty()));
        }
        Ok(())
    }
}

/// Returns the newest stash that there will be.
pub fn revert_stash(files: &Files, git: &Plumbing, reversal: &mut Reversal) -> io::Result<Value> {
    let mut log = Log::read(files, Path::new(STASH))?;
    let (back, pruned) = log.bring_back(git)?;
    let kept = without(&log.entries, &log.added);
    let tell = |verb: &str, entries: &[LogEntry]| {
        let messages = entries.iter().map(LogEntry::message);
        Vec::from_iter(messages.map(|message| format!("{verb} stash: {message}")))
    };
    reversal.changes.extend(tell("new", &log.added));
    reversal.changes.extend(tell("dropped a", &log.removed));
    (reversal.summary).extend(tell("drops a", &without(&log.entries, &kept)));
    reversal.summary.extend(tell("brings back a", &back));
    for what in tell("the dropped", &pruned) {
        reversal.leave(what, PRUNED);
    }
    log.entries = kept;
    let mut previous = "0".repeat(git.id_length * 2);
    for entry in &mut log.entries {
        entry.old = std::mem::replace(&mut previous, entry.new.clone());
    }
    log.write(files, reversal)?;
    Ok(log.entries.pop().map(|it| it.new))
}

/// Drops the session's entries from the end of each log. Those that others have followed stay.
pub fn revert(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    reversal: &mut Reversal,
) -> io::Result<()> {
    let logged = files.changed(Kind::Reflog).map(split_worktree);
    let logged =
        logged.map(|(worktree, log)| worktree.join(PathBuf::from_iter(log.iter().skip(1))));
    for name in BTreeSet::from_iter(logged.chain(refs.edits.keys().cloned())) {
        if name == Path::new(STASH) && !files.edits(path_of(&name)).is_empty() {
            continue;
        }
        let exists = refs.wanted.contains_key(&name);
        if !exists && (refs.now.contains_key(&name) || files.original(&path_of(&name))?.is_none()) {
            reversal.write(path_of(&name), None);
        }
        if !exists || is_remote(&name) {
            continue;
        }
        let mut log = Log::read(files, &name)?;
        let (now, wanted) = (resolve(&refs.now, &name), resolve(&refs.wanted, &name));
        let stays = refs.left.contains(&name)
            || target(&refs.wanted, &name).is_some_and(|it| refs.left.contains(it));
        let added = keys(&log.added);
        let goes =
            |it: &mut LogEntry| added.contains(&it.key) && !(stays && Some(&*it.new) == wanted);
        while log.entries.pop_if(goes).is_some() {}
        let (_, pruned) = log.bring_back(git)?;
        if !stays && pruned.is_empty() && files.untouched([&*log.path])? {
            log.entries = parse(&files.original(&log.path)?);
        }
        // The move is logged like any other, which also keeps what `force` drops reachable.
        let is_unlogged = log.entries.last().is_none_or(|it| Some(&*it.new) != wanted);
        let is_restored =
            log.entries == parse(&files.original(&log.path)?) && !refs.forced.contains(&name);
        if let (Some(old), Some(new)) = (now, wanted)
            && old != new
            && is_unlogged
            && !is_restored
        {
            let time = git.now.duration_since(UNIX_EPOCH).unwrap_or_default();
            let time = time.as_secs();
            let key = format!("{new} zapbox <zapbox> {time} +0000\tzapbox undo\n").into_bytes();
            let (old, new) = (old.into(), new.into());
            log.entries.push(LogEntry { old, new, key });
        }
        log.write(files, reversal)?;
    }
    Ok(())
}
