//! Making, linking and removing names.

use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{AccessFlags, UnlinkatFlags, faccessat, linkat, symlinkat, unlinkat};

use super::areas::Area;
use super::pins::{PinnedName, PinnedObject};
use super::{Attempt, Change, Effect, Kind, LockedBroker, MAKE_FOLDER, Reply};
use crate::linux::pinned::link_to;

pub enum New {
    Folder(u32),
    /// A file, FIFO or socket, by the type in this mode. Devices are refused.
    Node(u32),
    Link(PathBuf),
}

impl LockedBroker<'_> {
    pub(super) fn make(&self, entry: &PinnedName, new: &New) -> Attempt {
        // First, so that `mkdir -p` of a folder that exists is no question and no refusal.
        if let Some(status) = entry.status()? {
            if status.kind == Kind::Link
                && let Some(real) = self.broker.name_behind(&entry.path()?)
            {
                let made = self.make(&real, new)?;
                // `mkdir -p` follows no link to a folder that it has made, and accepts one that is there.
                let words = self.actor.lineage().iter().take(1).flat_map(|it| &it.argv);
                let mut words = words.map(|it| it.to_string_lossy());
                let makes_parents = words
                    .next()
                    .is_some_and(|it| it.ends_with("mkdir") || it.ends_with("install"))
                    && words.any(|it| it.starts_with('-') && it.contains(['p', 'd', 'D']));
                if !(matches!(new, New::Folder(_)) && makes_parents) {
                    return Ok(made);
                }
            }
            return Err(Errno::EEXIST.into());
        }
        let path = entry.path()?;
        let area = match new {
            New::Folder(_) => self.area_of_plain_change(&path, MAKE_FOLDER)?,
            _ => self.area_to_change(&path, "create")?,
        };
        let Some(area) = area else {
            return Ok(Reply::Proceed);
        };
        let (kind, content) = match new {
            New::Folder(_) => (Kind::Folder, None),
            New::Node(mode) if matches!(mode & libc::S_IFMT, 0 | libc::S_IFREG) => {
                (Kind::File, None)
            }
            New::Node(mode) if matches!(mode & libc::S_IFMT, libc::S_IFCHR | libc::S_IFBLK) => {
                return Err(Errno::EPERM.into());
            }
            New::Node(_) => (Kind::Other, None),
            New::Link(target) => (Kind::Link, Some(target.as_os_str().as_bytes().to_vec())),
        };
        let change = Change {
            content,
            ..Change::new(path, Effect::Put(kind), None)
        };
        self.review_in(area, &change)?;
        let (folder, name) = (&entry.folder, &entry.as_written());
        let permissions = |mode: &u32| Mode::from_bits_truncate(*mode);
        match new {
            New::Folder(mode) => {
                self.with_callers_umask(|| mkdirat(folder, name, permissions(mode)))?
            }
            New::Node(mode) => self.with_callers_umask(|| {
                mknodat(
                    folder,
                    name,
                    SFlag::from_bits_truncate(*mode),
                    permissions(mode),
                    0,
                )
            })?,
            New::Link(target) => symlinkat(target, folder, name)?,
        }
        self.made(area, &change.path);
        Ok(Reply::Done)
    }

    /// Only the caller can bind its own socket, so Landlock lets it make sockets in the boundary.
    /// One that races this review gains an empty name, and can replace nothing.
    pub(super) fn bind(&self, entry: &PinnedName) -> Attempt {
        let path = entry.path()?;
        if entry.status()?.is_none() {
            match self.area_to_change(&path, "create")? {
                Some(Area::Shared) => self.broker.areas.note_bound(&path),
                Some(_) => self.review(&[Change {
                    opens: true,
                    ..Change::new(path, Effect::Put(Kind::Other), None)
                }])?,
                None if self.broker.areas.of_name(&path) == Area::Outside => {
                    return Err(Errno::EACCES.into());
                }
                None => {}
            }
        }
        Ok(Reply::Proceed)
    }

    pub(super) fn remove(&self, entry: &PinnedName, folder: bool) -> Attempt {
        let status = entry.status()?.ok_or(Errno::ENOENT)?;
        if status.kind == Kind::Link
            && let Some(real) = self.broker.name_behind(&entry.path()?)
            && (folder || real.status()?.is_none_or(|it| it.kind != Kind::Folder))
        {
            return self.remove(&real, folder);
        }
        let is_folder = status.kind == Kind::Folder;
        let wrong_kind = if is_folder {
            Errno::EISDIR
        } else {
            Errno::ENOTDIR
        };
        if entry.slashed && !folder {
            return Err(wrong_kind.into());
        }
        if folder != is_folder {
            // The kernel names a read-only folder first.
            faccessat(&entry.folder, ".", AccessFlags::W_OK, AtFlags::AT_EACCESS)?;
            return Err(wrong_kind.into());
        }
        let path = entry.path()?;
        let Some(area) = self.area_of_plain_change(&path, "remove")? else {
            return Ok(Reply::Proceed);
        };
        self.review_in(area, &Change::new(path, Effect::Remove, Some(status)))?;
        unlinkat(
            &entry.folder,
            entry.name.as_os_str(),
            if folder {
                UnlinkatFlags::RemoveDir
            } else {
                UnlinkatFlags::NoRemoveDir
            },
        )?;
        Ok(Reply::Done)
    }

    pub(super) fn link(&self, source: &PinnedObject, to: &PinnedName) -> Attempt {
        if let Some(status) = to.status()? {
            return match self.broker.name_behind(&to.path()?) {
                Some(real) if status.kind == Kind::Link && real.status()?.is_none() => {
                    self.copy_through_link(source, &real)
                }
                _ => Err(Errno::EEXIST.into()),
            };
        }
        if to.slashed {
            return Err(Errno::ENOENT.into());
        }
        let ((from, status), path) = (self.broker.deep.locate(source)?, to.path()?);
        let Some(area) = self.area_to_change(&path, "create")? else {
            // From a brokered folder into temp, Landlock itself answers EXDEV.
            return Ok(Reply::Proceed);
        };
        // A name that is written with no review must not share a file with one that has it.
        // Installers link from their cache into their own folders, which have none to lose.
        let source_area = self.broker.areas.of(&from);
        let is_unreviewed = || area == Area::Shared || self.broker.gate.is_unkept(&path);
        match source_area {
            // No folder can be linked, and the kernel knows which reason comes first.
            _ if source_area == area || status.kind == Kind::Folder => {}
            Area::Direct | Area::Shared if is_unreviewed() => {}
            _ => return Err(Errno::EXDEV.into()),
        }
        if area == Area::Brokered && status.kind != Kind::Folder {
            self.check_not_revealed(&from, &path)?;
            // Real values may be put in this file, and its first name would show them.
            if self.is_masked(&path) && !self.is_masked(&from) {
                return Err(Errno::EXDEV.into());
            }
            // What is judged by its content gets a copy, since a writer may still hold the source.
            if status.kind == Kind::File
                && status.links > 0
                && self.broker.gate.reads_content(&path)
            {
                return self.copy_to(source, to);
            }
            let second_name = (source_area == area && status.links > 0)
                .then(|| Change::new(from, Effect::Link, Some(status)));
            let put = Change {
                opens: status.links == 0,
                ..Change::new(path.clone(), Effect::Put(status.kind), None)
            };
            self.review(&Vec::from_iter(second_name.into_iter().chain([put])))?;
        }
        linkat(
            AT_FDCWD,
            &link_to(source.0.as_fd()),
            &to.folder,
            &to.as_written(),
            AtFlags::AT_SYMLINK_FOLLOW,
        )?;
        self.made(area, &path);
        Ok(Reply::Done)
    }
}
