//! Looking at and changing the workspace, through no link.

mod names;
mod place;
pub mod sparse;
mod stamp;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;

use crate::version::Version;
pub use names::{make_folder, make_parents, missing_parents, remove, rename};
pub use place::*;
pub use stamp::{Identity, SECOND, Shape, Stamp, nanoseconds};

/// What the Cache Directory Tagging Specification requires a `CACHEDIR.TAG` to start with.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// `python -m venv .` makes a folder of sources an environment too, so nothing else may lie there.
const IN_ENVIRONMENT: &str =
    "bin lib lib64 include share etc man pyvenv.cfg CACHEDIR.TAG .gitignore .lock";

/// Whether a folder shows that a tool made it and can make it again.
pub fn is_tools_folder(folder: &Path) -> bool {
    let start = |name| Version::at(&folder.join(name)).map_or(Vec::new(), |it| it.start(4096));
    let is_own = |path: &PathBuf| IN_ENVIRONMENT.split(' ').any(|name| path.ends_with(name));
    let is_environment = || entries(folder).is_ok_and(|all| all.iter().all(is_own));
    folder.ends_with("node_modules")
        || folder.ends_with("__pycache__")
        || start("CACHEDIR.TAG").starts_with(CACHE_SIGNATURE)
        || (!start("pyvenv.cfg").is_empty() && is_environment())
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
