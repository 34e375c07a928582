//! What a call is about, held by descriptor, so that what is judged is what is changed.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{Mode, fstat, fstatat};

use super::Before;
use crate::linux::caller::Caller;
use crate::linux::pinned::{PIN, location};
use crate::linux::resolve::{Start, resolve};

/// A name in a folder, present or not. Calls that make, remove or rename act on these.
pub struct PinnedName {
    pub folder: OwnedFd,
    pub name: OsString,
    /// The caller wrote a slash after the name, which asks for a folder.
    pub slashed: bool,
}

/// A file, folder or link itself. Calls that write or change metadata act on these.
pub struct PinnedObject(pub OwnedFd);

impl PinnedName {
    /// `None` for a path that ends in `.` or `..`, or is `/`: no call can make or remove those.
    pub fn find(caller: Caller, start: Start, path: &Path) -> nix::Result<Option<PinnedName>> {
        let Some((folder, name, slashed)) = split(path) else {
            return if path.as_os_str().is_empty() {
                Err(Errno::ENOENT)
            } else {
                Ok(None)
            };
        };
        Ok(Some(PinnedName {
            folder: resolve(caller, start, folder)?,
            name: name.to_owned(),
            slashed,
        }))
    }

    pub fn path(&self) -> nix::Result<PathBuf> {
        Ok(location(self.folder.as_fd())?.join(&self.name))
    }

    pub fn status(&self) -> nix::Result<Option<Before>> {
        absent_is_none(fstatat(
            &self.folder,
            self.name.as_os_str(),
            AtFlags::AT_SYMLINK_NOFOLLOW,
        ))
        .map(|status| status.map(Before::from))
    }

    /// What the name holds, a link not followed.
    pub fn object(&self) -> nix::Result<Option<PinnedObject>> {
        absent_is_none(
            openat(
                &self.folder,
                self.name.as_os_str(),
                PIN | OFlag::O_NOFOLLOW,
                Mode::empty(),
            )
            .map(PinnedObject),
        )
    }

    /// The name as the caller wrote it, so that the kernel finds the same faults in it. None of
    /// the calls that take an entry follows a link, not even before a slash.
    pub fn as_written(&self) -> PathBuf {
        let mut name = self.name.clone();
        name.push(if self.slashed { "/" } else { "" });
        name.into()
    }
}

impl PinnedObject {
    pub fn find(
        caller: Caller,
        start: Start,
        path: &Path,
        follow: bool,
    ) -> nix::Result<PinnedObject> {
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        if !follow
            && let Some(entry) =
                PinnedName::find(caller, start, path)?.filter(|entry| !entry.slashed)
        {
            return entry.object()?.ok_or(Errno::ENOENT);
        }
        resolve(caller, start, path).map(PinnedObject)
    }

    pub fn path(&self) -> nix::Result<PathBuf> {
        location(self.0.as_fd())
    }

    /// Where it is now, and what it is.
    pub fn locate(&self) -> nix::Result<(PathBuf, Before)> {
        let path = location(self.0.as_fd())?;
        let mut status = Before::from(fstat(&self.0)?);
        // Its name was removed, yet it has another that we cannot see from here.
        if status.links > 0 && path.as_os_str().as_bytes().ends_with(b" (deleted)") {
            status.links += 1;
        }
        Ok((path, status))
    }
}

/// A path's folder, its last name, and whether slashes follow that.
pub fn split(path: &Path) -> Option<(&Path, &OsStr, bool)> {
    let whole = path.as_os_str().as_bytes();
    let end = whole.iter().rposition(|byte| *byte != b'/')? + 1;
    let start = whole[..end]
        .iter()
        .rposition(|byte| *byte == b'/')
        .map_or(0, |slash| slash + 1);
    let name = OsStr::from_bytes(&whole[start..end]);
    (name != "." && name != "..").then(|| {
        (
            Path::new(OsStr::from_bytes(&whole[..start])),
            name,
            end < whole.len(),
        )
    })
}

fn absent_is_none<T>(result: nix::Result<T>) -> nix::Result<Option<T>> {
    match result {
        Err(Errno::ENOENT) => Ok(None),
        other => other.map(Some),
    }
}
