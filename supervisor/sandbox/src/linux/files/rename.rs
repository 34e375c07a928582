//! Renaming. A new name gives no new right: both ends are reviewed, with all that lies below them.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fchmod, fstatat};

use super::areas::Area;
use super::deferred::content_of;
use super::pins::PinnedName;
use super::{Attempt, Before, Change, Effect, Kind, LockedBroker, Reply, Unfinished};
use crate::linux::pinned::PIN;
use crate::linux::portable;
use crate::linux::resolve::Start;

const DEEPEST: usize = 512;

/// One end of a rename.
struct End<'a> {
    entry: &'a PinnedName,
    path: PathBuf,
    area: Area,
    status: Option<Before>,
}

/// Something that moves, by its path below the renamed name.
#[derive(PartialEq)]
struct Moved {
    below: PathBuf,
    status: Before,
    content: Option<Vec<u8>>,
}

impl LockedBroker<'_> {
    pub(super) fn rename(&self, from: &PinnedName, to: &PinnedName, flags: u32) -> Attempt {
        let (from, to) = (self.end(from)?, self.end(to)?);
        let exchange = flags == libc::RENAME_EXCHANGE;
        if from.area == Area::Direct
            && matches!(flags, 0 | libc::RENAME_NOREPLACE)
            && let Some(real) = self.broker.name_behind(&to.path)
        {
            if flags != 0 && real.status()?.is_some() {
                return Err(Errno::EEXIST.into());
            }
            return self.save_through_link(from.entry, &real);
        }
        if let Some(outside) = [&from, &to]
            .into_iter()
            .find(|end| end.area == Area::Outside)
        {
            if from.status.is_some() {
                self.area_to_change(&outside.path, "rename")?;
            }
            return Ok(Reply::Proceed);
        }
        if (from.area, to.area) == (Area::Direct, Area::Direct) {
            return Ok(Reply::Proceed);
        }
        let rename = |from: &End, to: &End| {
            portable::rename(
                (from.entry.folder.as_fd(), from.entry.as_written().as_ref()),
                (to.entry.folder.as_fd(), to.entry.as_written().as_ref()),
                flags,
            )
        };
        let mut moves = Vec::new();
        if (from.area == Area::Brokered || to.area == Area::Brokered)
            && would_move(&from, &to, flags)?
        {
            moves.push((&from, &to, self.moving(&from, &to)?));
            if exchange {
                moves.push((&to, &from, self.moving(&to, &from)?));
            }
            let departures = moves
                .iter()
                .flat_map(|(from, to, moved)| departures(from, to, moved));
            let arrivals = moves.iter().flat_map(|(_, to, moved)| arrivals(to, moved));
            self.review(&departures.chain(arrivals).collect::<Vec<_>>())?;
        }
        rename(&from, &to)?;
        for (source, destination, moved) in &moves {
            // The session changes its temp folder without our lock, so look at what really came.
            if source.area == Area::Direct
                && !self
                    .list(destination.entry, source, destination)
                    .is_ok_and(|came| came == *moved)
            {
                rename(&to, &from)?;
                return Err(Errno::EBUSY.into());
            }
            for file in moved.iter().filter(|file| file.status.kind == Kind::File) {
                file.content.as_ref().map_or(Ok(()), |content| {
                    self.renew(destination.entry, file, content)
                })?;
            }
        }
        self.made(to.area, &to.path);
        if exchange {
            self.made(from.area, &from.path);
        }
        Ok(Reply::Done)
    }

    fn end<'a>(&self, entry: &'a PinnedName) -> nix::Result<End<'a>> {
        let path = entry.path()?;
        Ok(End {
            entry,
            area: self.broker.areas.of_name(&path),
            path,
            status: entry.status()?,
        })
    }

    /// All that would move. A file with a second name stays on its side of the line, or that name
    /// would be a way round the broker; told EXDEV, `mv` copies it instead.
    fn moving(&self, from: &End, to: &End) -> Result<Vec<Moved>, Unfinished> {
        let moved = self
            .list(from.entry, from, to)
            .map_err(|errno| match errno {
                // Another program removed or replaced something between two of our looks at it.
                Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EINVAL => Unfinished::Stale,
                // The walk holds a descriptor for each level, and a copy does not.
                Errno::EMFILE => Errno::EXDEV.into(),
                errno => errno.into(),
            })?;
        let crosses = from.area != to.area
            && !(to.area == Area::Brokered && self.broker.gate.is_unkept(&to.path));
        if crosses
            && moved
                .iter()
                .any(|file| file.status.kind == Kind::File && file.status.links > 1)
        {
            return Err(Errno::EXDEV.into());
        }
        for file in moved
            .iter()
            .filter(|file| self.broker.reads.is_some() && file.status.kind == Kind::File)
        {
            let arrival = joined(&to.path, &file.below);
            if from.area == Area::Brokered {
                self.check_not_revealed(&joined(&from.path, &file.below), &arrival)?;
            }
            // One that is too large to renew could still be read through an old descriptor.
            if to.area == Area::Brokered && file.content.is_none() && self.is_masked(&arrival) {
                return Err(Errno::EXDEV.into());
            }
        }
        Ok(moved)
    }

    fn list(&self, top: &PinnedName, from: &End, to: &End) -> nix::Result<Vec<Moved>> {
        let mut moved = Vec::new();
        self.walk(
            top.folder.as_fd(),
            &top.name,
            PathBuf::new(),
            (from, to),
            &mut moved,
        )?;
        Ok(moved)
    }

    fn walk(
        &self,
        folder: BorrowedFd,
        name: &OsStr,
        below: PathBuf,
        (from, to): (&End, &End),
        moved: &mut Vec<Moved>,
    ) -> nix::Result<()> {
        let gate = &self.broker.gate;
        let status = Before::from(fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?);
        let arrival = joined(&to.path, &below);
        let content = match status.kind {
            Kind::Link => Some(readlinkat(folder, name)?.into_vec()),
            Kind::File if to.area == Area::Brokered && gate.reads_content(&arrival) => {
                let is_seen =
                    from.area != Area::Brokered || !self.is_masked(&joined(&from.path, &below));
                content_of(openat(folder, name, PIN | OFlag::O_NOFOLLOW, Mode::empty())?.as_fd())
                    .map(|content| self.restore(&arrival, content, is_seen))
            }
            _ => None,
        };
        moved.push(Moved {
            below: below.clone(),
            status,
            content,
        });
        if status.kind != Kind::Folder
            || (from.area == to.area
                && !self
                    .broker
                    .reads
                    .as_ref()
                    .is_some_and(|reads| reads.has_rules())
                && gate.is_opaque(&joined(&from.path, &below))
                && gate.is_opaque(&arrival))
        {
            return Ok(());
        }
        if below.iter().count() > DEEPEST {
            return Err(Errno::EXDEV);
        }
        let mut listing = Dir::openat(
            folder,
            name,
            OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        let mut names = listing
            .iter()
            .map(|entry| Ok(entry?.file_name().to_bytes().to_vec()))
            .collect::<nix::Result<Vec<_>>>()?;
        names.retain(|name| name != b"." && name != b"..");
        names.sort();
        let mut names = names.iter().map(|name| OsStr::from_bytes(name));
        names.try_for_each(|name| {
            self.walk(listing.as_fd(), name, below.join(name), (from, to), moved)
        })
    }

    /// Replaces a file that was judged by its content with a fresh copy of that content, so that a
    /// descriptor kept from before the rename writes to nothing.
    fn renew(&self, top: &PinnedName, file: &Moved, content: &[u8]) -> nix::Result<()> {
        let path = joined(top.name.as_ref(), &file.below);
        let entry = PinnedName::find(self.actor.caller, Start::Ours(top.folder.as_fd()), &path)?
            .ok_or(Errno::EINVAL)?;
        let draft = format!(".zapbox-{:x}-{:x}", std::process::id(), file.status.inode);
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mut copy = File::from(openat(&entry.folder, draft.as_str(), flags, Mode::S_IRUSR)?);
        copy.write_all(content).map_err(|_| Errno::ENOSPC)?;
        fchmod(&copy, Mode::from_bits_truncate(file.status.mode))?;
        renameat(
            &entry.folder,
            draft.as_str(),
            &entry.folder,
            entry.name.as_os_str(),
        )
    }
}

/// Finds the faults that the kernel would, so that a rename which cannot happen is no question.
fn would_move(from: &End, to: &End, flags: u32) -> nix::Result<bool> {
    let device = |end: &End| nix::sys::stat::fstat(&end.entry.folder).map(|folder| folder.st_dev);
    if from.area != to.area && device(from)? != device(to)? {
        return Err(Errno::EXDEV);
    }
    let source = from.status.ok_or(Errno::ENOENT)?;
    let is_folder = |status: Before| status.kind == Kind::Folder;
    match to.status {
        Some(_) if flags == libc::RENAME_NOREPLACE => Err(Errno::EEXIST),
        None if flags == libc::RENAME_EXCHANGE => Err(Errno::ENOENT),
        // Between two names of one file, or a folder and what lies in it, the kernel moves nothing.
        Some(target) if source.is_same_object(target) => Ok(false),
        _ if from.path.starts_with(&to.path) || to.path.starts_with(&from.path) => Ok(false),
        Some(target) if flags == 0 && from.area == to.area => {
            Ok(is_folder(source) == is_folder(target) && !has_entries(to.entry))
        }
        _ => Ok(true),
    }
}

fn has_entries(entry: &PinnedName) -> bool {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let is_own = |name: &[u8]| name == b"." || name == b"..";
    Dir::openat(&entry.folder, entry.name.as_os_str(), flags, Mode::empty()).is_ok_and(
        |mut listing| {
            listing
                .iter()
                .flatten()
                .any(|entry| !is_own(entry.file_name().to_bytes()))
        },
    )
}

fn departures<'a>(
    from: &'a End,
    to: &'a End,
    moved: &'a [Moved],
) -> impl Iterator<Item = Change> + use<'a> {
    let effect = if to.area == Area::Brokered {
        Effect::MoveAway
    } else {
        Effect::Remove
    };
    let (top, reviewed) = (from.path.as_path(), from.area == Area::Brokered);
    moved
        .iter()
        .filter(move |_| reviewed)
        .map(move |moved| Change {
            opens: effect == Effect::Remove,
            renamed_to: (effect == Effect::MoveAway && moved.below.as_os_str().is_empty())
                .then(|| to.path.clone()),
            ..Change::new(joined(top, &moved.below), effect, Some(moved.status))
        })
}

fn arrivals<'a>(to: &'a End, moved: &'a [Moved]) -> impl Iterator<Item = Change> + use<'a> {
    let (top, reviewed, replaced) = (to.path.as_path(), to.area == Area::Brokered, to.status);
    moved
        .iter()
        .filter(move |_| reviewed)
        .map(move |moved| Change {
            content: moved.content.clone(),
            ..Change::new(
                joined(top, &moved.below),
                Effect::Put(moved.status.kind),
                replaced.filter(|_| moved.below.as_os_str().is_empty()),
            )
        })
}

/// `join` would end the path in a slash when nothing is below.
fn joined(top: &Path, below: &Path) -> PathBuf {
    if below.as_os_str().is_empty() {
        top.to_owned()
    } else {
        top.join(below)
    }
}
