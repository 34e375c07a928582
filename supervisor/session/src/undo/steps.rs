//! What differs between a checkpoint and now.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use zapbox_gate::world::without_dots;
use zapbox_store::journal::{History, Kept, Place, Shape, Stamp, stamp_of};

use super::author::{self, Author, is_untouched};
use super::{Request, shown, unreadable};
use crate::{Error, step};

#[derive(Default)]
pub struct Steps {
    /// Parents first.
    pub all: Vec<Step>,
    /// Files that are as they should be, and have or had other names.
    pub twins: Vec<(PathBuf, Kept)>,
    /// For each repository that someone else has used, how many of its new paths stay.
    pub spared: Vec<(PathBuf, usize)>,
}

pub struct Step {
    pub path: PathBuf,
    pub then: Kept,
    pub now: Stamp,
    /// False if only its mode, time or other names differ.
    pub content_differs: bool,
    /// It is removed without a copy.
    pub is_build_output: bool,
    /// A folder is moved there instead of removed, because the journal lacks what it holds.
    pub goes_back_to: Option<PathBuf>,
    pub held: Option<Held>,
}

/// Why a path is left as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Held {
    ChangedSince,
    Unknown,
    Unsaved,
    Socket,
    NotEmpty,
}

impl Steps {
    pub fn find(history: &History, undos: &[History], request: &Request) -> Result<Steps, Error> {
        let mut steps = Steps::default();
        for (path, kept) in choose(history.at(request.checkpoint), &request.paths)? {
            let mut step = Step::removal(path, stamp_of(path).map_err(unreadable(path))?);
            let Some(then) = kept else {
                step.held = Some(Held::Unsaved);
                steps.all.push(step);
                continue;
            };
            let (was, now) = (then.stamp, step.now);
            step.then = then;
            // What cannot be compared is taken to differ, and restoring it names the cause.
            step.content_differs = !has_content(path, &now, &then, history).unwrap_or(false);
            let has_new_twin = was.links == 1 && now.links > 1 && was.identity != now.identity;
            let is_file = now.shape() == Shape::File;
            if !step.content_differs && was.looks_like(&now) && !(is_file && has_new_twin) {
                if is_file && was.links.max(now.links) > 1 {
                    steps.twins.push((step.path, then));
                }
                continue;
            }
            step.held = match author::of(path, &now, history, undos) {
                _ if was.shape() == Shape::Other && step.content_differs => Some(Held::Socket),
                Author::SomeoneElse if !request.force => Some(Held::ChangedSince),
                Author::Unknown if !request.force => Some(Held::Unknown),
                _ => None,
            };
            steps.all.push(step);
        }
        Ok(steps)
    }
}

impl Step {
    pub fn removal(path: &Path, now: Stamp) -> Step {
        Step {
            path: path.to_owned(),
            then: Kept::default(),
            now,
            content_differs: true,
            is_build_output: false,
            goes_back_to: None,
            held: None,
        }
    }

    pub fn removes_a_folder(&self) -> bool {
        self.now.shape() == Shape::Folder && self.then.stamp.shape() != Shape::Folder
    }
}

/// False if the session left all as it found it, as when it made a lock file and removed it.
pub fn changed_something(history: &History) -> bool {
    history.at(0).into_iter().any(|(path, kept)| {
        let Some((kept, left)) = kept.zip(history.paths[path].left) else {
            return true;
        };
        match left.shape() {
            _ if !kept.stamp.looks_like(&left) => true,
            // A size and a time can be imitated, so the content decides for as long as it is there.
            Shape::File | Shape::Link => match stamp_of(path) {
                Ok(now) if is_untouched(&now, &left) => {
                    !has_content(path, &now, &kept, history).unwrap_or(false)
                }
                _ => left != kept.stamp,
            },
            _ => false,
        }
    })
}

type Versions<'a> = BTreeMap<&'a Path, Option<Kept>>;

/// The paths at or below those wanted, and the folders above them that must come back first.
fn choose<'a>(mut all: Versions<'a>, wanted: &[PathBuf]) -> Result<Versions<'a>, Error> {
    if wanted.is_empty() {
        return Ok(all);
    }
    let here = std::env::current_dir().map_err(step("find the current folder"))?;
    let mut tops = BTreeSet::new();
    for written in wanted {
        let plain = without_dots(&here.join(written));
        let real = || {
            Some(
                plain
                    .parent()?
                    .canonicalize()
                    .ok()?
                    .join(plain.file_name()?),
            )
        };
        let spellings = [Some(plain.clone()), real(), plain.canonicalize().ok()];
        let top = spellings.into_iter().flatten().find(|top| {
            let first = all.range(top.as_path()..).next();
            first.is_some_and(|(path, _)| path.starts_with(top))
        });
        tops.insert(top.ok_or_else(|| {
            Error::Undo(format!(
                "the journal has no change to {}; `zapbox diff --stat` lists what it has",
                shown(written)
            ))
        })?);
    }
    let above = BTreeSet::from_iter(tops.iter().flat_map(|top| top.ancestors()));
    let is_folder = |stamp: Stamp| stamp.shape() == Shape::Folder;
    all.retain(|path, kept| {
        path.ancestors().any(|top| tops.contains(top))
            || (above.contains(path)
                && kept.is_some_and(|kept| is_folder(kept.stamp))
                && !stamp_of(path).is_ok_and(is_folder))
    });
    Ok(all)
}

fn has_content(path: &Path, now: &Stamp, kept: &Kept, history: &History) -> io::Result<bool> {
    if now.shape() != kept.stamp.shape() {
        return Ok(false);
    }
    if !matches!(now.shape(), Shape::File | Shape::Link) {
        return Ok(true);
    }
    Ok(now.size == kept.stamp.size
        && are_equal(kept.content(&history.folder)?, content_now(path, now)?)?)
}

pub fn content_now(path: &Path, now: &Stamp) -> io::Result<Box<dyn Read>> {
    match Place::find(path)? {
        Some(place) => place.content(now),
        None => Ok(Box::new(io::empty())),
    }
}

fn are_equal(one: impl Read, other: impl Read) -> io::Result<bool> {
    let (mut one, mut other) = (BufReader::new(one), BufReader::new(other));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
