//! A link of the private home stands for the real name that it leads to. Otherwise a session would
//! go on with a file of its own, or could not make or remove the real one.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::areas::Area;
use super::deep::pin_without_links;
use super::deferred::content_of;
use super::pins::{PinnedName, PinnedObject};
use super::{Attempt, Broker, Change, Effect, Kind, LockedBroker, Reply};

impl Broker {
    /// The real name, present or absent, if `link` is such a link.
    pub(super) fn name_behind(&self, link: &Path) -> Option<PinnedName> {
        let real = self.areas.behind_link(link)?;
        Some(PinnedName {
            folder: pin_without_links(real.parent()?)?,
            name: real.file_name()?.to_owned(),
            slashed: false,
        })
    }
}

impl LockedBroker<'_> {
    /// Saves what a program renames onto a link. It is copied, since it may lie on another disk.
    pub(super) fn save_through_link(&self, from: &PinnedName, real: &PinnedName) -> Attempt {
        self.copy_through_link(&from.object()?.ok_or(Errno::ENOENT)?, real)?;
        let name = from.name.as_os_str();
        unlinkat(&from.folder, name, UnlinkatFlags::NoRemoveDir)?;
        Ok(Reply::Done)
    }

    pub(super) fn copy_through_link(&self, source: &PinnedObject, real: &PinnedName) -> Attempt {
        // Or the copy would show what the session may not read.
        if self.broker.areas.of(&source.locate()?.0) != Area::Direct {
            return Err(Errno::EXDEV.into());
        }
        self.copy_to(source, real)
    }

    /// Reviews the content, and writes that very content.
    pub(super) fn copy_to(&self, source: &PinnedObject, real: &PinnedName) -> Attempt {
        let status_of_file = |it: &PinnedObject| match it.locate()? {
            (_, status) if status.kind == Kind::File => Ok(status),
            _ => Err(Errno::EACCES),
        };
        let mode = Mode::from_bits_truncate(status_of_file(source)?.mode & 0o777);
        let content = content_of(source.0.as_fd()).ok_or(Errno::EFBIG)?;
        if let Some(file) = real.object()? {
            status_of_file(&file)?;
            self.replace_content(&file, content)?;
        } else {
            let path = real.path()?;
            let content = self.restore(&path, content, true);
            self.review(&[Change {
                content: Some(content.clone()),
                ..Change::new(path, Effect::Put(Kind::File), None)
            }])?;
            let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
            let mut file = File::from(openat(&real.folder, real.name.as_os_str(), flags, mode)?);
            file.write_all(&content).map_err(|_| Errno::ENOSPC)?;
        }
        Ok(Reply::Done)
    }
}
