//! Giving a file that has a name outside the boundary an inode of its own, before it is changed.
//! Package managers link from their stores, and a write would reach the store too.

use std::fs::{File, FileTimes};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::areas::Area;
use super::deep::pin_without_links;
use super::pins::{PinnedName, PinnedObject};
use super::{Before, Kind, LockedBroker};
use crate::linux::pinned::reopen;

impl LockedBroker<'_> {
    /// The file to change in place of `object`, if that must stay as it is.
    pub(super) fn unshared(&self, object: &PinnedObject) -> nix::Result<Option<PinnedObject>> {
        let (path, status) = self.broker.deep.locate(object)?;
        if (status.kind, self.broker.areas.of(&path)) != (Kind::File, Area::Brokered)
            || status.links < 2
            || !self.broker.gate.has_name_outside(&path, status)
        {
            return Ok(None);
        }
        let entry = entry_of(&path, status).ok_or(Errno::EACCES)?;
        // Its only name may just look like one that was removed.
        if entry.status()?.is_some_and(|it| it.links == 1) {
            return Ok(None);
        }
        let draft = format!(".zapbox-{:x}-{:x}", std::process::id(), status.inode);
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let source = File::from(reopen(object.0.as_fd(), OFlag::O_RDONLY)?);
        let copy = File::from(openat(&entry.folder, draft.as_str(), flags, Mode::S_IRUSR)?);
        let (folder, name) = (&entry.folder, entry.name.as_os_str());
        let copied =
            fill(&copy, &source).map_err(|cause| Errno::try_from(cause).unwrap_or(Errno::EIO));
        copied
            .and_then(|()| renameat(folder, draft.as_str(), folder, name))
            .inspect_err(|_| _ = unlinkat(folder, draft.as_str(), UnlinkatFlags::NoRemoveDir))?;
        entry.object()
    }
}

/// `None` if the file has lost that name.
pub fn entry_of(path: &Path, file: Before) -> Option<PinnedName> {
    let entry = PinnedName {
        folder: pin_without_links(path.parent()?)?,
        name: path.file_name()?.to_owned(),
        slashed: false,
    };
    entry.status().ok()??.is_same_object(file).then_some(entry)
}

fn fill(mut copy: &File, mut source: &File) -> io::Result<()> {
    let status = source.metadata()?;
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(status.permissions())?;
    copy.set_times(FileTimes::new().set_modified(status.modified()?))
}
