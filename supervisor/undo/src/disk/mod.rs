//! Looking at and changing the workspace, through no link.

mod names;
mod place;
pub mod sparse;
mod stamp;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;

pub use names::{make_parents, remove, rename};
pub use place::{PIN, Place, mode, stamp_of};
pub use stamp::{Identity, SECOND, Shape, Stamp, nanoseconds};

/// What the Cache Directory Tagging Specification requires a `CACHEDIR.TAG` to start with.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Whether a folder shows that a tool made it and can make it again.
pub fn is_tools_folder(folder: &Path) -> bool {
    let start = |name| {
        let mut bytes = Vec::new();
        let place = Place::find(&folder.join(name)).ok()??;
        let content = place.content(&place.stamp().ok()?).ok()?;
        content.take(4096).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    };
    // `python -m venv .` makes a folder of sources an environment too, so nothing else may lie there.
    let is_environment = || {
        let is_own = |name: &str| {
            ["bin", "lib", "lib64", "include", "share", "etc", "man"].contains(&name)
                || ["pyvenv.cfg", "CACHEDIR.TAG", ".gitignore", ".lock"].contains(&name)
        };
        entries(folder).is_ok_and(|all| {
            (all.iter()).all(|it| {
                it.file_name()
                    .and_then(|it| it.to_str())
                    .is_some_and(is_own)
            })
        })
    };
    folder.ends_with("node_modules")
        || folder.ends_with("__pycache__")
        || start("CACHEDIR.TAG").is_some_and(|tag| tag.starts_with(CACHE_SIGNATURE))
        || (start("pyvenv.cfg").is_some_and(|it| !it.is_empty()) && is_environment())
}

/// What lies directly in a folder.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(place) = Place::find(folder)? else {
        return Ok(Vec::new());
    };
    let names = place.entries(&place.stamp()?)?;
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// The bytes that are free on the disk of `path`, and whether that is little enough for
/// `releasable` bytes to be worth giving up.
pub fn space(path: &Path, releasable: u64) -> (u64, bool) {
    let Ok(disk) = statvfs(path) else {
        return (u64::MAX, false);
    };
    #[allow(clippy::useless_conversion, reason = "macOS counts in 32 bits")]
    let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size());
    let free = bytes(disk.blocks_available());
    let little = (bytes(disk.blocks()) / 10).min(2 << 30);
    (free, free < little.min(releasable))
}

/// The keys at or below `top`, parents first.
pub fn below<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    top: &'a Path,
) -> impl Iterator<Item = &'a PathBuf> {
    let from_top = map.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    (from_top.map(|(path, _)| path)).take_while(move |path| path.starts_with(top))
}

/// Takes out what is at or below `from`, each with the name that it has once `from` is `to`.
pub fn take_renamed<T>(
    map: &mut BTreeMap<PathBuf, T>,
    from: &Path,
    to: &Path,
) -> Vec<(PathBuf, T)> {
    let paths = Vec::from_iter(below(map, from).cloned());
    let taken = |path: PathBuf| Some((renamed(&path, from, to), map.remove(&path)?));
    paths.into_iter().filter_map(taken).collect()
}

/// The name that `path` has once `from`, at or above it, is `to`.
pub fn renamed(path: &Path, from: &Path, to: &Path) -> PathBuf {
    let mut new = to.to_owned();
    new.extend(path.strip_prefix(from).unwrap_or(path));
    new
}
