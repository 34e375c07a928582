//! Opening a file for reading.
//!
//! Landlock cannot hide a file inside the project, so a call that could read is never let proceed:
//! the caller could change its path after the verdict. The broker opens the file that it judged.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::sys::stat::{FileStat, Mode, fstat, makedev};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use super::areas::Area;
use super::deferred::content_of;
use super::pins::PinnedObject;
use super::{Attempt, Broker, Kind, MOST_ROUNDS, Reply, Unfinished, calls, substitute};
use crate::files::{Actor, Before, Read, View};
use crate::linux::caller::Caller;
use crate::linux::listener::Call;
use crate::linux::pinned::{PIN, reopen};
use crate::linux::portable::ACCESS;
use crate::linux::resolve::{Start, is_supervisors};

/// What `ps` and its kind read of any process.
const PUBLIC: [&str; 8] = [
    "stat",
    "statm",
    "status",
    "cmdline",
    "comm",
    "cgroup",
    "limits",
    "mountinfo",
];

/// The arguments of an open, copied from its caller.
pub struct Opening {
    pub folder: RawFd,
    pub path: PathBuf,
    pub flags: OFlag,
    pub mode: u32,
    /// Those of `openat2`.
    pub limits: ResolveFlag,
}

impl Opening {
    pub fn only_reads(&self) -> bool {
        !self
            .flags
            .intersects(ACCESS | OFlag::O_CREAT | OFlag::O_TRUNC)
    }

    fn pin(&self, caller: Caller) -> nix::Result<PinnedObject> {
        let last = self.flags & OFlag::O_NOFOLLOW;
        if self.limits.is_empty() {
            return PinnedObject::find(
                caller,
                Start::Callers(self.folder),
                &self.path,
                last.is_empty(),
            );
        }
        let limits = self.limits | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        let how = OpenHow::new().flags(PIN | last).resolve(limits);
        openat2(caller.pin(self.folder)?, &self.path, how).map(PinnedObject)
    }
}

impl Broker {
    /// Does what the kernel would do with an open that makes no change for the broker to review.
    pub(super) fn open_unreviewed(self: &Arc<Self>, call: Call, opening: Opening) {
        if opening.flags.contains(OFlag::O_PATH) {
            // No pin can be handed over. Programs fall back to `openat`, which is not trapped for one.
            return call.fail(Errno::ENOSYS);
        }
        if opening.flags.contains(OFlag::O_TMPFILE) && !opening.flags.intersects(ACCESS) {
            return call.fail(Errno::EINVAL);
        }
        match opening.pin(call.caller) {
            Ok(object) => self.open_pinned(call, object, opening, 0),
            Err(errno) => call.fail(errno),
        }
    }

    fn open_pinned(
        self: &Arc<Self>,
        call: Call,
        object: PinnedObject,
        opening: Opening,
        round: usize,
    ) {
        let actor = Actor::new(call.caller, self.monitor);
        match self.attempt_open(&actor, &object, &opening) {
            Err(Unfinished::Ask(question)) if round < MOST_ROUNDS => {
                let broker = Arc::clone(self);
                self.ask(call, question, move |call| {
                    broker.open_pinned(call, object, opening, round + 1)
                });
            }
            Err(Unfinished::Fail(Errno::ENAMETOOLONG)) if self.deep.learn_from(&call) => {
                self.open_pinned(call, object, opening, round + 1)
            }
            Err(Unfinished::Fail(errno)) => call.fail(errno),
            Err(_) => call.fail(Errno::EACCES),
            Ok(reply) => self.reply(call, reply),
        }
    }

    fn attempt_open(&self, actor: &Actor, object: &PinnedObject, opening: &Opening) -> Attempt {
        let flags = opening.flags - (OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_NOFOLLOW);
        let given = |file| Reply::File(file, flags);
        let (path, file) = self.deep.locate(object)?;
        if file.kind == Kind::Link
            && let Some(real) = self.name_behind(&path)
        {
            return self.attempt_open(actor, &real.object()?.ok_or(Errno::ENOENT)?, opening);
        }
        match file.kind {
            _ if opening.flags.contains(OFlag::O_CREAT | OFlag::O_EXCL) => {
                return Err(Errno::EEXIST.into());
            }
            Kind::Folder if flags.contains(OFlag::O_TMPFILE) => return Err(Errno::EACCES.into()),
            Kind::Folder if opening.flags.contains(OFlag::O_CREAT) => {
                return Err(Errno::EISDIR.into());
            }
            // Names are visible everywhere.
            Kind::Folder => return Ok(given(reopen(object.0.as_fd(), flags)?)),
            _ if flags.contains(OFlag::O_DIRECTORY) => return Err(Errno::ENOTDIR.into()),
            Kind::Link => return Err(Errno::ELOOP.into()),
            Kind::File | Kind::Other => {}
        }
        let format = match file.kind {
            Kind::File => libc::S_IFREG,
            _ => fstat(&object.0)?.st_mode & libc::S_IFMT,
        };
        if matches!(format, libc::S_IFCHR | libc::S_IFBLK) {
            return Ok(given(self.open_device(
                actor.caller,
                object,
                &path,
                flags,
            )?));
        }
        // A pipe or a file in memory, which the caller could name only as a descriptor of the session's.
        let is_unnamed = path.is_relative() || (file.links == 0 && substitute::is_in_memory(&path));
        let writes = flags.intersects(ACCESS | OFlag::O_TRUNC);
        if writes && !is_unnamed && self.areas.of(&path) != Area::Direct {
            return Err(Errno::EACCES.into());
        }
        let is_in_proc =
            || fstatfs(&object.0).is_ok_and(|it| it.filesystem_type() == PROC_SUPER_MAGIC);
        if (file.size == 0 || path.starts_with("/proc"))
            && !PUBLIC.iter().any(|name| path.ends_with(name))
            && is_in_proc()
            && is_supervisors(&path)
        {
            return Err(Errno::EACCES.into());
        }
        if !is_unnamed
            && let Some(content) = self.view(actor, object.0.as_fd(), &path, &opening.path, file)?
        {
            return Ok(Reply::Substitute(
                substitute::make(object, &content, flags)?,
                flags,
            ));
        }
        Ok(match format {
            libc::S_IFIFO if !is_unnamed => {
                Reply::Fifo(object.0.try_clone().map_err(|_| Errno::EMFILE)?, flags)
            }
            _ => given(reopen(object.0.as_fd(), flags)?),
        })
    }

    /// To run a program is to read it. Like all of the exec gate, this can be raced.
    pub fn view_program(
        &self,
        caller: Caller,
        program: BorrowedFd,
        path: &Path,
        file: FileStat,
    ) -> Result<(), Unfinished> {
        if path.is_relative() || substitute::is_in_memory(path) {
            return Ok(());
        }
        self.view(
            &Actor::new(caller, self.monitor),
            program,
            path,
            path,
            file.into(),
        )
        .map(drop)
    }

    /// What the session is shown in place of the file. `None` if it may have the file itself.
    pub(super) fn view(
        &self,
        actor: &Actor,
        object: BorrowedFd,
        path: &Path,
        named: &Path,
        file: Before,
    ) -> Result<Option<Vec<u8>>, Unfinished> {
        let Some(reads) = &self.reads else {
            return Ok(None);
        };
        // A file is what its last name made it, also once that name is gone.
        let name = path
            .to_str()
            .and_then(|path| path.strip_suffix(" (deleted)"));
        let path = name.map_or(path, Path::new);
        let read = Read {
            path,
            named,
            file,
            is_scratch: self.areas.is_scratch(path),
            content: &|| content_of(object),
        };
        match reads.view(actor, &read) {
            View::Real => Ok(None),
            _ if self.is_standard_input(file) => Ok(None),
            View::Instead(content) => Ok(Some(content)),
            View::Refused => Err(Errno::EACCES.into()),
            View::Ask(question) => Err(Unfinished::Ask(question)),
        }
    }

    fn is_standard_input(&self, file: Before) -> bool {
        fstat(std::io::stdin()).is_ok_and(|input| file.is_same_object(input.into()))
    }

    fn open_device(
        &self,
        caller: Caller,
        device: &PinnedObject,
        path: &Path,
        flags: OFlag,
    ) -> nix::Result<OwnedFd> {
        let status = fstat(&device.0)?;
        // For us `/dev/tty` is the owner's terminal.
        if status.st_rdev == makedev(5, 0) {
            let name = format!("/dev/pts/{}", caller.terminal().ok_or(Errno::ENXIO)?);
            let terminal = open(name.as_str(), PIN, Mode::empty())?;
            self.ptys
                .is_own(terminal.as_fd())
                .then_some(())
                .ok_or(Errno::ENXIO)?;
            return reopen(terminal.as_fd(), flags);
        }
        if let Some(opened) = self.ptys.open_object(device.0.as_fd(), flags) {
            return opened;
        }
        // With a pty of its own, the session was not given the terminal that is our standard input.
        let is_given = !self.ptys.has_first() && self.is_standard_input(status.into());
        if self.areas.has_device(path) || self.ptys.is_own(device.0.as_fd()) || is_given {
            return reopen(device.0.as_fd(), flags);
        }
        Err(Errno::EACCES)
    }

    /// Answers a call that the broker of changes would have let proceed.
    pub(super) fn leave_to_kernel(self: &Arc<Self>, call: Call) {
        if self.may_proceed(&call) {
            return call.proceed();
        }
        match calls::opening(&call) {
            Ok(opening) => self.open_unreviewed(call, opening),
            Err(errno) => call.fail(errno),
        }
    }

    /// Landlock stands behind an open for writing, as long as its flags lie in a register.
    pub(super) fn may_proceed(&self, call: &Call) -> bool {
        self.reads.is_none() || !calls::could_read(call)
    }
}
