//! What refs hold, and held, whether they are loose or packed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use super::files::{Files, lines, path_from};
use super::kind::{self, Kind};
use super::plumbing::is_id;
use super::{Content, covers, edits, reflog};

/// An object's id or `ref: NAME`; `None` when there is no such ref.
pub type Value = Option<String>;
/// Values by the path that the ref has when it is loose.
pub type Refs = BTreeMap<PathBuf, String>;

pub fn loose(content: &Content) -> Value {
    content
        .as_ref()
        .map(|it| String::from_utf8_lossy(it).trim().to_owned())
}

pub fn packed_line(line: &[u8]) -> Option<(PathBuf, String)> {
    let (id, name) = line.split_at(line.iter().position(|it| *it == b' ')?);
    let (id, name) = (str::from_utf8(id).ok()?, path_from(&name[1..]));
    (is_id(id) && name.starts_with("refs") && covers(name)).then(|| (name.into(), id.into()))
}

pub fn packed(content: &Content) -> Refs {
    lines(content).filter_map(packed_line).collect()
}

pub fn set(refs: &mut Refs, name: &Path, value: Value) {
    match value {
        Some(value) => refs.insert(name.into(), value),
        None => refs.remove(name),
    };
}

/// The ref that a symbolic one names.
pub fn target<'a>(refs: &'a Refs, name: &Path) -> Option<&'a Path> {
    refs.get(name)?.strip_prefix("ref: ").map(Path::new)
}

/// The object that a ref leads to.
pub fn resolve<'a>(refs: &'a Refs, name: &Path) -> Option<&'a str> {
    let last = std::iter::successors(Some(name), |it| target(refs, it))
        .take(6)
        .last()?;
    refs.get(last).map(String::as_str).filter(|it| is_id(it))
}

pub fn read(files: &Files) -> io::Result<Refs> {
    let mut refs = packed(&files.now("packed-refs")?);
    let mut unseen = Vec::from_iter(
        files
            .worktrees()?
            .iter()
            .flat_map(|it| [it.join("HEAD"), it.join("refs")]),
    );
    while let Some(path) = unseen.pop() {
        match loose(&files.now(&path)?) {
            Some(value) if covers(&path) => drop(refs.insert(path, value)),
            _ => unseen.extend(files.list(&path)?),
        }
    }
    Ok(refs)
}

/// The session's joined edits of each ref's value. Merely packing a ref is no edit.
pub fn session_edits(files: &Files) -> io::Result<BTreeMap<PathBuf, Vec<(Value, Value)>>> {
    let packs = Vec::from_iter(
        files
            .edits("packed-refs")
            .iter()
            .map(|it| (packed(&it.0), packed(&it.1))),
    );
    let mut names = BTreeSet::from_iter(files.changed(Kind::Ref));
    for (before, after) in &packs {
        let differs = |name: &&PathBuf| before.get(*name) != after.get(*name);
        names.extend(
            before
                .keys()
                .chain(after.keys())
                .filter(differs)
                .map(PathBuf::as_path),
        );
    }
    let mut all = BTreeMap::new();
    for name in names {
        let in_packs = Vec::from_iter(
            packs
                .iter()
                .map(|it| (it.0.get(name).cloned(), it.1.get(name).cloned())),
        );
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
            let earlier = packs
                .iter()
                .take_while(|it| it.0 != after)
                .last()
                .or(packs.first());
            let value = earlier.and_then(|it| it.0.clone());
            (
                value.clone(),
                value.filter(|_| packs.iter().all(|it| it.1.is_some())),
            )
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
    for (before, after) in files
        .edits(reflog::path_of(name))
        .iter()
        .filter(|it| it.0 != it.1)
    {
        let (before, after) = (reflog::parse(before), reflog::parse(after));
        let added = reflog::without(&after, &before);
        let (Some(first), Some(last)) = (added.first(), added.last()) else {
            continue;
        };
        // A log that is new, or starts anew from zeros, does not say what the ref held before.
        let continues = !before.is_empty() && first.old.contains(|it| it != '0');
        let old = if continues {
            Some(first.old.clone())
        } else if logged.is_empty() {
            values.first()?.0.clone()
        } else {
            None
        };
        logged.push((old, Some(last.new.clone())));
    }
    let agrees = values
        .iter()
        .any(|it| Some(&it.1) == logged.last().map(|it| &it.1));
    (agrees && values.last()?.1.is_some() && !is_head(name)).then_some(logged)
}

pub fn is_head(name: &Path) -> bool {
    kind::split_worktree(name).1 == Path::new("HEAD")
}
