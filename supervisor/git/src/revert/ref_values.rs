//! What refs hold, and held, whether they are loose or packed.

use std::collections::BTreeMap;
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

pub fn loose(content: &Content) -> Value {
    content
        .as_ref()
        .map(|it| String::from_utf8_lossy(it).trim().to_owned())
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

pub fn is_head(name: &Path) -> bool {
    kind::split_worktree(name).1 == Path::new("HEAD")
}

pub fn is_remote(name: &Path) -> bool {
    name.starts_with("refs/remotes")
}
