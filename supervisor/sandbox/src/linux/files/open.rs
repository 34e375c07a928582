//! Opening a file for writing, and making one that way.

use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::geteuid;

use super::areas::Area;
use super::pins::{PinnedName, PinnedObject, split};
use super::read::Opening;
use super::{Attempt, Change, Effect, Kind, LockedBroker, Reply, Unfinished};
use crate::linux::caller::Caller;
use crate::linux::pinned::{PIN, reopen};
use crate::linux::portable::ACCESS;
use crate::linux::resolve::{MOST_LINKS, Start, resolve};

pub struct OpenCall {
    target: Target,
    flags: OFlag,
    mode: Mode,
}

enum Target {
    Present(PinnedObject),
    Absent(PinnedName),
    /// The folder of an `O_TMPFILE`.
    Unnamed(PinnedObject),
}

impl OpenCall {
    pub fn path(&self) -> nix::Result<PathBuf> {
        match &self.target {
            Target::Present(object) | Target::Unnamed(object) => object.path(),
            Target::Absent(entry) => entry.path(),
        }
    }

    /// `None` for an open that is left to the kernel.
    pub fn find(caller: Caller, opening: &Opening) -> nix::Result<Option<OpenCall>> {
        let Opening {
            folder,
            flags,
            mode,
            limits,
            ..
        } = *opening;
        let path = opening.path.as_path();
        let changes = flags.intersects(ACCESS | OFlag::O_CREAT | OFlag::O_TRUNC)
            && !flags.contains(OFlag::O_PATH);
        // The kernel rejects these before it looks at the path.
        let contradicts = flags.contains(OFlag::O_CREAT | OFlag::O_DIRECTORY)
            || (flags.contains(OFlag::O_TMPFILE) && !flags.intersects(ACCESS));
        if changes && contradicts {
            return Err(Errno::EINVAL);
        }
        if !changes || path == Path::new("/dev/null") {
            return Ok(None);
        }
        let target = if !limits.is_empty() {
            find_within(caller, folder, path, flags, limits)?
        } else if flags.contains(OFlag::O_TMPFILE) {
            Some(Target::Unnamed(PinnedObject::find(
                caller,
                Start::Callers(folder),
                path,
                !flags.contains(OFlag::O_NOFOLLOW),
            )?))
        } else {
            find_target(caller, folder, path, flags)?
        };
        let mode = Mode::from_bits_truncate(mode);
        Ok(target.map(|target| OpenCall {
            target,
            flags,
            mode,
        }))
    }
}

fn is_exclusive(flags: OFlag) -> bool {
    flags.contains(OFlag::O_CREAT | OFlag::O_EXCL)
}

/// `None` for a path that can only name a folder, which no such call can open.
fn find_target(
    caller: Caller,
    folder: RawFd,
    path: &Path,
    flags: OFlag,
) -> nix::Result<Option<Target>> {
    let mut found = PinnedName::find(caller, Start::Callers(folder), path)?;
    for _ in 0..=MOST_LINKS {
        let entry = match found {
            Some(entry) if !entry.slashed => entry,
            Some(entry) if flags.contains(OFlag::O_CREAT) => {
                let unsearchable = entry.status().err().filter(|it| *it == Errno::EACCES);
                return Err(unsearchable.unwrap_or(Errno::EISDIR));
            }
            _ => return Ok(None),
        };
        let Some(object) = entry.object()? else {
            return Ok(Some(Target::Absent(entry)));
        };
        let status = fstat(&object.0)?;
        if Kind::of(status.st_mode) != Kind::Link
            || is_exclusive(flags)
            || flags.contains(OFlag::O_NOFOLLOW)
        {
            return Ok(Some(Target::Present(object)));
        }
        // As the kernel's `protected_symlinks`: another user's link in /tmp is not followed.
        let around = fstat(&entry.folder)?;
        if around.st_mode & 0o1002 == 0o1002
            && ![geteuid().as_raw(), around.st_uid].contains(&status.st_uid)
        {
            return Err(Errno::EACCES);
        }
        let start = Start::Ours(entry.folder.as_fd());
        found = match resolve(caller, start, entry.name.as_ref()) {
            // The link dangles, and the file is to be made where it points.
            Err(Errno::ENOENT | Errno::ENOTDIR) if flags.contains(OFlag::O_CREAT) => {
                PinnedName::find(caller, start, readlinkat(&object.0, "")?.as_ref())?
            }
            // A fault is left for the kernel to name.
            followed => return Ok(followed.ok().map(PinnedObject).map(Target::Present)),
        };
    }
    Err(Errno::ELOOP)
}

/// For `openat2` with limits of its own, which the kernel applies as it walks for us.
fn find_within(
    caller: Caller,
    folder: RawFd,
    path: &Path,
    flags: OFlag,
    limits: ResolveFlag,
) -> nix::Result<Option<Target>> {
    let base = caller.pin(folder)?;
    let limits = limits | ResolveFlag::RESOLVE_NO_MAGICLINKS;
    let pin = |path: &Path, extra| {
        openat2(
            &base,
            path,
            OpenHow::new().flags(PIN | extra).resolve(limits),
        )
    };
    let last = if is_exclusive(flags) {
        OFlag::O_NOFOLLOW
    } else {
        flags & OFlag::O_NOFOLLOW
    };
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        let (folder, name) = match (pin(&path, last), split(&path)) {
            (Ok(folder), _) if flags.contains(OFlag::O_TMPFILE) => {
                return Ok(Some(Target::Unnamed(PinnedObject(folder))));
            }
            (Ok(object), Some((_, _, false))) => {
                return Ok(Some(Target::Present(PinnedObject(object))));
            }
            (Err(Errno::ENOENT | Errno::ENOTDIR), Some((folder, name, false)))
                if flags.contains(OFlag::O_CREAT) =>
            {
                (folder, name)
            }
            // A rename somewhere raced a `..`. The caller tries again, as it would for the kernel.
            (Err(Errno::EAGAIN), _) => return Err(Errno::EAGAIN),
            (_, Some((folder, _, true))) if flags.contains(OFlag::O_CREAT) => {
                return pin(&folder.join("."), OFlag::empty()).and(Err(Errno::EISDIR));
            }
            // A folder, or a fault that the kernel will name.
            _ => return Ok(None),
        };
        let entry = PinnedName {
            folder: pin(&folder.join("."), OFlag::empty())?,
            name: name.to_owned(),
            slashed: false,
        };
        match readlinkat(&entry.folder, name) {
            // The link dangles, and the file is to be made where it points.
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(Target::Absent(entry))),
        }
    }
    Err(Errno::ELOOP)
}

impl LockedBroker<'_> {
    pub(super) fn open(&self, opening: &OpenCall) -> Attempt {
        let OpenCall {
            target,
            flags,
            mode,
        } = opening;
        match target {
            Target::Present(object) => self.open_present(object, *flags, *mode),
            Target::Absent(_) if !flags.contains(OFlag::O_CREAT) => Err(Errno::ENOENT.into()),
            Target::Absent(entry) => self.create(entry, *flags, *mode),
            Target::Unnamed(folder) => {
                let (path, _) = folder.locate()?;
                match self.broker.areas.of(&path.join("#")) {
                    Area::Outside => return Ok(Reply::Proceed),
                    Area::Direct if self.may_proceed => return Ok(Reply::Proceed),
                    _ => {}
                }
                Ok(Reply::File(
                    self.with_callers_umask(|| {
                        openat(&folder.0, ".", *flags | OFlag::O_CLOEXEC, *mode)
                    })?,
                    *flags,
                ))
            }
        }
    }

    fn create(&self, entry: &PinnedName, flags: OFlag, mode: Mode) -> Attempt {
        let path = entry.path()?;
        self.broker.deep.note(&path);
        let Some(area) = self.area_of_plain_change(&path, "create")? else {
            return Ok(Reply::Proceed);
        };
        // A file that is judged by its content is made empty, and its first write held back.
        let is_held = area == Area::Brokered
            && flags.intersects(ACCESS)
            && (!flags.contains(OFlag::O_APPEND) || self.is_masked(&path))
            && mode.contains(Mode::S_IRUSR | Mode::S_IWUSR)
            && self.broker.gate.reads_content(&path);
        let change = Change {
            opens: !is_held,
            content: is_held.then(Vec::new),
            ..Change::new(path, Effect::Put(Kind::File), None)
        };
        self.review_in(area, &change)?;
        // With O_EXCL the kernel follows no link, and opens nothing that we have not judged.
        match self.with_callers_umask(|| {
            openat(
                &entry.folder,
                entry.name.as_os_str(),
                flags | OFlag::O_EXCL | OFlag::O_CLOEXEC,
                mode,
            )
        }) {
            Err(Errno::EEXIST) if !is_exclusive(flags) => Err(Unfinished::Stale),
            created => {
                let file = created?;
                self.made(area, &change.path);
                if is_held {
                    let again = flags - (OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_NOFOLLOW);
                    // A descriptor that can write would count as another writer of the file.
                    let pin = PinnedObject(reopen(file.as_fd(), OFlag::O_PATH)?);
                    return Ok(Reply::File(self.hold_back(&pin, again, None, true)?, flags));
                }
                Ok(Reply::File(file, flags))
            }
        }
    }

    fn open_present(&self, object: &PinnedObject, flags: OFlag, mode: Mode) -> Attempt {
        let (path, status) = self.broker.deep.locate(object)?;
        if status.kind == Kind::Link
            && let Some(real) = self.broker.name_behind(&path)
        {
            let target = real.object()?.map_or(Target::Absent(real), Target::Present);
            return self.open(&OpenCall {
                target,
                flags,
                mode,
            });
        }
        let area = self.broker.areas.of(&path);
        let again = flags - (OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_NOFOLLOW);
        let writes = flags.intersects(ACCESS | OFlag::O_TRUNC);
        let format = || fstat(&object.0).map(|status| status.st_mode & libc::S_IFMT);
        match status.kind {
            _ if is_exclusive(flags) => Err(Errno::EEXIST.into()),
            _ if flags.contains(OFlag::O_DIRECTORY) => Ok(Reply::Proceed),
            Kind::Link => Err(Errno::ELOOP.into()),
            Kind::Folder => Err(Errno::EISDIR.into()),
            // No socket can be opened, but Landlock would give the wrong reason.
            Kind::Other if format()? == libc::S_IFSOCK => Err(reopen(object.0.as_fd(), again)
                .err()
                .unwrap_or(Errno::ENXIO)
                .into()),
            Kind::Other if format()? != libc::S_IFIFO => {
                let terminal = self
                    .broker
                    .ptys
                    .open_object(object.0.as_fd(), flags)
                    .transpose()?;
                Ok(terminal.map_or(Reply::Proceed, |terminal| Reply::File(terminal, flags)))
            }
            _ if area == Area::Direct || !writes => Ok(Reply::Proceed),
            _ if area == Area::Outside => {
                if status.kind == Kind::File
                    && status.links > 0
                    && !self.broker.is_inherited(status)
                {
                    self.refuse(&path, "write");
                }
                Ok(Reply::Proceed)
            }
            Kind::Other => {
                if flags & ACCESS != OFlag::O_WRONLY {
                    self.broker
                        .view(self.actor, object.0.as_fd(), &path, &path, status)?;
                }
                Ok(Reply::Fifo(
                    object.0.try_clone().map_err(|_| Errno::EMFILE)?,
                    again,
                ))
            }
            Kind::File => {
                if status.links > 1
                    && let Some(own) = self.unshared(object)?
                {
                    return self.open_present(&own, flags, mode);
                }
                let is_masked = area == Area::Brokered && self.is_masked(&path);
                let is_held = area == Area::Brokered
                    && status.links > 0
                    && self.broker.gate.reads_content(&path)
                    && (is_masked || !flags.contains(OFlag::O_APPEND));
                // What is held back starts from a copy, which the writer could read.
                let could_read = flags & ACCESS != OFlag::O_WRONLY
                    || (is_held && !flags.contains(OFlag::O_TRUNC));
                let shown = match could_read {
                    true => self
                        .broker
                        .view(self.actor, object.0.as_fd(), &path, &path, status)?,
                    false => None,
                };
                if is_held {
                    return Ok(Reply::File(
                        self.hold_back(object, again, shown, false)?,
                        flags,
                    ));
                } else if shown.is_some() {
                    return Err(Errno::EACCES.into());
                }
                if area == Area::Brokered && status.links > 0 {
                    self.review(&[Change {
                        opens: true,
                        ..Change::new(path, Effect::Write, Some(status))
                    }])?;
                }
                Ok(Reply::File(reopen(object.0.as_fd(), again)?, flags))
            }
        }
    }
}
