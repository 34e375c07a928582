//! Removing, renaming and making names.

use std::io;
use std::path::Path;

use nix::fcntl::renameat;
use nix::sys::stat::mkdirat;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::{Place, Shape, mode, stamp_of};

/// Removes a file, or a folder that is empty.
pub fn remove(path: &Path) -> io::Result<()> {
    let place = Place::to_change(path)?;
    let how = match place.stamp()?.shape() {
        Shape::Absent => return Ok(()),
        Shape::Folder => UnlinkatFlags::RemoveDir,
        _ => UnlinkatFlags::NoRemoveDir,
    };
    Ok(unlinkat(&place.folder, place.name.as_os_str(), how)?)
}

/// Replaces nothing.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    if !stamp_of(to)?.is_absent() {
        return Err(io::Error::other("something else has taken its place"));
    }
    let (from, to) = (Place::to_change(from)?, Place::to_change(to)?);
    // A folder that gets another parent has its `..` rewritten, so it must be writable.
    let stamp = from.stamp()?;
    let is_locked = stamp.shape() == Shape::Folder && stamp.mode & 0o200 == 0;
    if is_locked {
        from.set_mode(stamp.mode | 0o200)?;
    }
    let moved = renameat(&from.folder, &*from.name, &to.folder, &*to.name);
    if is_locked {
        (if moved.is_ok() { &to } else { &from }).set_mode(stamp.mode)?;
    }
    Ok(moved?)
}

/// Makes the folders above `path` that are missing, as `mkdir -p` would but through no link.
pub fn make_parents(path: &Path) -> io::Result<()> {
    let mut missing = Vec::new();
    for below in path.ancestors() {
        if Place::find(below)?.is_some() {
            break;
        }
        missing.extend(below.parent());
    }
    missing.into_iter().rev().try_for_each(|folder| {
        let place = Place::to_change(folder)?;
        if place.stamp()?.shape() != Shape::Absent {
            return Err(io::Error::other("a file or link is where its folder was"));
        }
        Ok(mkdirat(&place.folder, place.name.as_os_str(), mode(0o777))?)
    })
}
