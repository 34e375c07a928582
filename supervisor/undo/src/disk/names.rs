//! Removing, renaming and making names.

use std::io;
use std::path::Path;

use nix::fcntl::renameat;
use nix::sys::stat::mkdirat;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::{Place, Shape, mode, shape_of, stamp_of};

/// Removes a file, or a folder that is empty.
pub fn remove(path: &Path) -> io::Result<()> {
    let place = Place::to_change(path)?;
    let how = match stamp_of(path)?.shape() {
        Shape::Absent => return Ok(()),
        Shape::Folder => UnlinkatFlags::RemoveDir,
        _ => UnlinkatFlags::NoRemoveDir,
    };
    Ok(unlinkat(&place.folder, place.name, how)?)
}

/// Replaces nothing.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if !stamp_of(to)?.is_absent() {
        return Err(io::Error::other("something else has taken its place"));
    }
    let stamp = stamp_of(from)?;
    let (from, to) = (Place::to_change(from)?, Place::to_change(to)?);
    // A folder that gets another parent has its `..` rewritten, so it must be writable.
    let is_locked = stamp.shape() == Shape::Folder && stamp.mode & 0o200 == 0;
    if is_locked {
        from.set_mode(stamp.mode | 0o200)?;
    }
    let moved = renameat(&from.folder, from.name, &to.folder, to.name);
    if is_locked {
        (if moved.is_ok() { &to } else { &from }).set_mode(stamp.mode)?;
    }
    Ok(moved?)
}

/// The paths above `path` that are not folders, the top one first.
pub fn missing_parents(path: &Path) -> impl Iterator<Item = &Path> {
    let is_missing = |above: &&Path| shape_of(above) != Some(Shape::Folder);
    let missing = Vec::from_iter(path.ancestors().skip(1).take_while(is_missing));
    missing.into_iter().rev()
}

/// As `mkdir -p` would, but through no link.
pub fn make_parents(path: &Path) -> io::Result<()> {
    missing_parents(path).try_for_each(make_folder)
}

pub fn make_folder(path: &Path) -> io::Result<()> {
    let place = Place::to_change(path)?;
    if !stamp_of(path)?.is_absent() {
        return Err(io::Error::other("a file or link is where its folder was"));
    }
    Ok(mkdirat(&place.folder, place.name, mode(0o777))?)
}
