//! What refs hold, and held, whether they are loose or packed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::files::{Files, lines, path_from};
use super::{Content, covers, kind};
use crate::refs::{is_id, packed_ref};

/// An object's id or `ref: NAME`; `None` when there is no such ref.
pub type Value = Option<String>;
/// Values by the path that the ref has when it is loose.
pub type Refs = BTreeMap<PathBuf, String>;

pub const STASH: &str = "refs/stash";

/// Where a reversal leaves the refs.
#[derive(Default)]
pub struct RefOutcome {
    /// The session's joined edits of each ref.
    pub edits: BTreeMap<PathBuf, Vec<(Value, Value)>>,
    pub now: Refs,
    /// The refs after the reversal.
    pub wanted: Refs,
    /// The refs that do not go all the way back.
    pub left: BTreeSet<PathBuf>,
    /// The refs that go back over someone else's change.
    pub forced: BTreeSet<PathBuf>,
}

impl RefOutcome {
    /// All stay as they are `now`.
    pub fn new(now: Refs) -> RefOutcome {
        RefOutcome {
            wanted: now.clone(),
            now,
            ..RefOutcome::default()
        }
    }

    /// The refs as they would be with all of the session's edits taken back.
    pub fn original(&self) -> Refs {
        let mut refs = self.now.clone();
        for (name, edits) in &self.edits {
            set(&mut refs, name, edits[0].0.clone());
        }
        refs
    }
}

pub fn loose(content: &Content) -> Value {
    Some(String::from_utf8_lossy(content.as_ref()?).trim().to_owned())
}

pub fn packed_line(line: &[u8]) -> Option<(PathBuf, String)> {
    let (id, name) = packed_ref(line)?;
    let name = path_from(name);
    (name.starts_with("refs") && covers(name)).then(|| (name.into(), id))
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
    let chain = std::iter::successors(Some(name), |it| target(refs, it));
    let value = refs.get(chain.take(6).last()?)?;
    is_id(value).then_some(value)
}

pub fn read(files: &Files) -> io::Result<Refs> {
    let mut refs = packed(&files.now("packed-refs")?);
    let tops = |worktree: PathBuf| [worktree.join("HEAD"), worktree.join("refs")];
    let mut unseen = Vec::from_iter(files.worktrees()?.into_iter().flat_map(tops));
    while let Some(path) = unseen.pop() {
        match loose(&files.now(&path)?) {
            Some(value) if covers(&path) => drop(refs.insert(path, value)),
            _ => unseen.extend(files.list(&path)?),
        }
    }
    Ok(refs)
}

pub fn is_head(name: &Path) -> bool {
    kind::split_worktree(name).1 == Path::new("HEAD")
}

pub fn is_remote(name: &Path) -> bool {
    name.starts_with("refs/remotes")
}
