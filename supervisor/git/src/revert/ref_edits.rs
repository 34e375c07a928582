//! Works out what a session did to each ref, from its loose file, `packed-refs` and its reflog.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use super::files::Files;
use super::kind::Kind;
use super::ref_values::{Refs, Value, is_head, loose, packed};
use super::{Content, edits, reflog};
use crate::refs::is_zero;

/// The session's joined edits of each ref's value. Merely packing a ref is no edit.
pub fn session_edits(files: &Files) -> io::Result<BTreeMap<PathBuf, Vec<(Value, Value)>>> {
    let packs = files.edits("packed-refs").iter();
    let packs = Vec::from_iter(packs.map(|(before, after)| [packed(before), packed(after)]));
    let repacked = packs
        .iter()
        .flat_map(|[before, after]| edits::differing(before, after));
    let names = files
        .changed(Kind::Ref)
        .chain(repacked.map(PathBuf::as_path));
    let mut all = BTreeMap::new();
    for name in BTreeSet::from_iter(names) {
        let in_pack = |pack: &[Refs; 2]| pack.each_ref().map(|it| it.get(name).cloned()).into();
        let in_packs = Vec::from_iter(packs.iter().map(in_pack));
        let values = from_files(files.edits(name), &in_packs);
        let mut values = edits::join(from_reflog(files, name, &values).unwrap_or(values));
        // The session may have packed a value that someone else set.
        if files.edits(name).last().is_none_or(|it| it.1.is_none()) {
            let (log, loose_now) = (reflog::Log::read(files, name)?, loose(&files.now(name)?));
            values.retain(|(before, after)| {
                after.is_none() || (*after != loose_now && !log.is_move_of_others(before, after))
            });
        }
        if !values.is_empty() {
            all.insert(name.to_owned(), values);
        }
    }
    Ok(all)
}

/// Where the loose file is absent, the value is the packed one of that time.
fn from_files(edits: &[(Content, Content)], packs: &[(Value, Value)]) -> Vec<(Value, Value)> {
    let mut repacks = VecDeque::from_iter(packs.iter().filter(|it| it.0 != it.1).cloned());
    let mut values = Vec::new();
    for (number, (before, after)) in (1..).zip(edits) {
        let (before, after) = (loose(before), loose(after));
        // Several packings may have been joined into one, whose result belongs to the last edit.
        if after.is_none() && number < edits.len() && repacks.len() == 1 {
            continue;
        }
        let repack = after.is_none().then(|| repacks.pop_front()).flatten();
        let (packed_before, packed_after) = repack.unwrap_or_else(|| {
            // A pack that already holds the edit's result was written after it.
            let earlier = packs.iter().take_while(|it| it.0 != after).last();
            let value = earlier.or(packs.first()).and_then(|it| it.0.clone());
            let stays_packed = packs.iter().all(|it| it.1.is_some());
            (value.clone(), value.filter(|_| stays_packed))
        });
        values.push((before.or(packed_before), after.or(packed_after)));
    }
    if edits.last().is_none_or(|it| it.1.is_none()) {
        values.extend(repacks);
    }
    values
}

/// What the session added to the reflog is the better evidence, because packing leaves it alone.
fn from_reflog(
    files: &Files,
    name: &Path,
    values: &[(Value, Value)],
) -> Option<Vec<(Value, Value)>> {
    let mut logged = Vec::new();
    for (before, after) in files.edits(reflog::path_of(name)) {
        let (before, after) = (reflog::parse(before), reflog::parse(after));
        let added = reflog::without(&after, &before);
        let (Some(first), Some(last)) = (added.first(), added.last()) else {
            continue;
        };
        // A log that is new, or starts anew from zeros, does not say what the ref held before.
        let old = match before.is_empty() || is_zero(&first.old) {
            false => Some(first.old.clone()),
            true if logged.is_empty() => values.first()?.0.clone(),
            true => None,
        };
        logged.push((old, Some(last.new.clone())));
    }
    let (_, last_logged) = logged.last()?;
    let agrees = values.iter().any(|(_, after)| after == last_logged);
    (agrees && values.last()?.1.is_some() && !is_head(name)).then_some(logged)
}
