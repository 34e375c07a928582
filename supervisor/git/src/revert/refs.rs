//! Decides which refs go back, and writes their values.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::files::{Files, lines};
use super::kind::Kind;
use super::plumbing::Plumbing;
use super::ref_values::{
    self, RefOutcome, STASH, is_head, is_remote, loose, packed, packed_line, resolve, set, target,
};
use super::reflog::{self, Log};
use super::{CHANGED_SINCE, PRUNED, Reversal, edits, index, ref_edits, summary};

impl RefOutcome {
    fn moves(&self, name: &Path) -> bool {
        self.now.get(name) != self.wanted.get(name)
    }

    pub fn leave(&mut self, name: &Path, why: &str, reversal: &mut Reversal) {
        if self.left.insert(name.into()) {
            reversal.leave(summary::full_name(name), why);
        }
    }
}

pub fn revert(
    files: &Files,
    git: &Plumbing,
    force: bool,
    reversal: &mut Reversal,
) -> io::Result<RefOutcome> {
    let mut refs = RefOutcome::new(ref_values::read(files)?);
    refs.edits = ref_edits::session_edits(files)?;
    if !files.edits(reflog::path_of(Path::new(STASH))).is_empty() {
        let moved = refs.edits.remove(Path::new(STASH)).is_some();
        let newest = reflog::revert_stash(files, git, reversal)?;
        // Expiring a reflog leaves its ref.
        if moved || newest.is_some() {
            set(&mut refs.wanted, Path::new(STASH), newest);
        }
    }
    for (name, edits) in refs.edits.clone().iter().filter(|it| !is_remote(it.0)) {
        let (now, original) = (refs.now.get(name).cloned(), &edits[0].0);
        let mut value = edits::take_back(edits, &now);
        // Only a branch is forced, and none is deleted: others' commits need its reflog.
        if force && value != original && original.is_some() && name.starts_with("refs/heads") {
            refs.forced.insert(name.clone());
            value = original;
        }
        if value != original {
            refs.leave(name, CHANGED_SINCE, reversal);
        }
        set(&mut refs.wanted, name, value.clone());
    }
    let moving = refs.wanted.iter().filter(|it| refs.moves(it.0));
    let missing = git.missing(moving.map(|it| it.1))?;
    // Keeping one ref can be the reason to keep another, such as a `HEAD` and its branch.
    while let Some((name, why)) = first_objection(files, git, &refs, &missing)? {
        set(&mut refs.wanted, &name, refs.now.get(&name).cloned());
        refs.leave(&name, why, reversal);
    }
    if refs.moves(Path::new("HEAD")) && !refs.wanted.contains_key(Path::new("HEAD")) {
        // The session made the whole repository, so its remote-tracking refs go too.
        refs.wanted.clear();
    }
    let stays_remote = |it: &PathBuf| is_remote(it) && refs.wanted.contains_key(it);
    reversal.needs_objects |= refs.edits.keys().any(stays_remote);
    reflog::revert(files, git, &refs, reversal)?;
    write(files, &refs, reversal)?;
    Ok(refs)
}

fn first_objection(
    files: &Files,
    git: &Plumbing,
    refs: &RefOutcome,
    missing: &BTreeSet<String>,
) -> io::Result<Option<(PathBuf, &'static str)>> {
    let names = || refs.wanted.keys();
    let heads = Vec::from_iter(names().filter(|it| is_head(it)));
    let has_branch = names().any(|it| it.starts_with("refs/heads"));
    let holds_work = names().any(|it| it.starts_with("refs") && !is_remote(it));
    // A `HEAD` may name a missing branch only if it did before the session's first commit.
    let was_unborn = |head: &Path| {
        let log = Log::read(files, head)?;
        let is_first = log.is_new() || (!has_branch && !log.has_entries_of_others());
        io::Result::Ok(is_first && !refs.left.contains(head))
    };
    let checkouts = |branch: &Path| {
        let is_on_it = |head: &&&PathBuf| target(&refs.wanted, head) == Some(branch);
        Vec::from_iter(heads.iter().filter(is_on_it))
    };
    for name in refs.edits.keys().filter(|it| refs.moves(it)) {
        let (log, value) = (Log::read(files, name)?, refs.wanted.get(name));
        let is_in_the_way =
            |other: &PathBuf| other != name && (other.starts_with(name) || name.starts_with(other));
        let mut is_checked_out = false;
        for head in checkouts(name) {
            is_checked_out |= !was_unborn(head)?;
        }
        let why = match value {
            Some(id) if missing.contains(id) => PRUNED,
            Some(_) if !refs.now.contains_key(name) && names().any(is_in_the_way) => {
                "another ref has taken its name"
            }
            None if log.has_entries_of_others() => "someone else has used it since",
            None if is_checked_out => "it is checked out",
            _ if !is_head(name) => continue,
            _ if log.was_used_since()
                || target(&refs.now, name).is_some_and(|it| refs.left.contains(it)) =>
            {
                "someone else has worked there since"
            }
            None if name == Path::new("HEAD") && holds_work => "the repository is in use",
            None if index::changed_since(files, git, &name.with_file_name("index"))? => {
                "someone else has staged changes there"
            }
            Some(_)
                if resolve(&refs.wanted, name).is_none()
                    && !was_unborn(name)?
                    && resolve(&refs.now, name).is_some() =>
            {
                "the branch that it was on is gone"
            }
            Some(_) if resolve(&refs.wanted, name).is_some_and(|it| !log.may_have_left(it)) => {
                "the branch that it was on has moved since"
            }
            Some(_) if target(&refs.wanted, name).is_some_and(|it| checkouts(it).len() > 1) => {
                "the branch that it was on is checked out elsewhere"
            }
            _ => continue,
        };
        return Ok(Some((name.clone(), why)));
    }
    Ok(None)
}

/// Starts from the original files if nobody else has touched any, and corrects the values that differ.
fn write(files: &Files, refs: &RefOutcome, reversal: &mut Reversal) -> io::Result<()> {
    let pack_path = Path::new("packed-refs");
    let is_exact =
        refs.left.is_empty() && files.untouched(files.changed(Kind::Ref).chain([pack_path]))?;
    let start = |path: &Path| match is_exact {
        true => files.original(path),
        false => files.now(path),
    };
    let pack = start(pack_path)?;
    let (in_pack, was_in_pack) = (packed(&pack), packed(&files.now(pack_path)?));
    let names =
        &edits::differing(&in_pack, &was_in_pack) | &edits::differing(&refs.now, &refs.wanted);
    let names = names.into_iter().map(PathBuf::as_path);
    for name in names.chain(files.changed(Kind::Ref)) {
        let (mut content, wanted) = (start(name)?, refs.wanted.get(name));
        if loose(&content).as_ref().or(in_pack.get(name)) != wanted {
            content = wanted.map(|it| format!("{it}\n").into_bytes());
        }
        reversal.write(name, content);
    }
    let mut keeps = true;
    let kept = lines(&pack).filter(|line| {
        // A line that starts with `^` belongs to the tag above it.
        if !line.starts_with(b"^") {
            keeps = packed_line(line).is_none_or(|(name, _)| refs.wanted.contains_key(&name));
        }
        keeps
    });
    let kept = Vec::from_iter(kept).concat();
    reversal.write(pack_path, pack.and(Some(kept)));
    Ok(())
}
