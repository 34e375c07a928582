//! Reads each spelling of a trapped call into one operation, with its arguments copied and its
//! paths resolved as the caller would resolve them.

#![allow(
    non_upper_case_globals,
    reason = "the calls keep the names that they have in C"
)]

use std::ffi::{CString, OsStr};
use std::os::fd::RawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use libc::*;
use nix::errno::Errno;
use nix::fcntl::{OFlag, ResolveFlag};
use nix::sys::time::TimeSpec;

use super::metadata::MetadataChange;
use super::names::New;
use super::open::OpenCall;
use super::pins::{PinnedName, PinnedObject};
use super::read::Opening;
use crate::linux::caller::{Caller, Memory};
use crate::linux::listener::Call;
use crate::linux::portable::ACCESS;
use crate::linux::resolve::Start;

/// The same number on both architectures, and newer than the libc crate's list for arm64.
pub const SYS_FCHMODAT2: c_long = 452;
const CWD: u64 = AT_FDCWD as u64;
const NO_FOLLOW: u64 = AT_SYMLINK_NOFOLLOW as u64;
const LONGEST_ATTRIBUTE: u64 = 65536;

pub enum Operation {
    Open(OpenCall),
    Make(PinnedName, New),
    Bind(PinnedName),
    Remove {
        entry: PinnedName,
        folder: bool,
    },
    Rename {
        from: PinnedName,
        to: PinnedName,
        flags: u32,
    },
    Link {
        source: PinnedObject,
        to: PinnedName,
    },
    Alter(PinnedObject, MetadataChange),
    /// The call cannot change a brokered file, and Landlock stands behind it. Never an `Alter`.
    LeftToKernel,
}

impl Operation {
    pub fn paths(&self) -> Vec<nix::Result<PathBuf>> {
        match self {
            Operation::Open(opening) => vec![opening.path()],
            Operation::Make(entry, _)
            | Operation::Bind(entry)
            | Operation::Remove { entry, .. } => {
                vec![entry.path()]
            }
            Operation::Rename { from, to, .. } => vec![from.path(), to.path()],
            Operation::Link { source, to } => vec![source.path(), to.path()],
            Operation::Alter(object, _) => vec![object.path()],
            Operation::LeftToKernel => Vec::new(),
        }
    }
}

struct Reader {
    caller: Caller,
    memory: Memory,
}

type Read = nix::Result<Operation>;

pub fn read(call: &Call) -> Read {
    let (number, args) = modern(call.number, call.args);
    Reader::of(call).operation(number, args)
}

/// The arguments of a call for which [`could_read`] holds.
pub fn opening(call: &Call) -> nix::Result<Opening> {
    let (number, [a, b, c, d, _]) = modern(call.number, call.args);
    Reader::of(call).opening(number, [a, b, c, d])
}

/// Whether the kernel, given other arguments in memory, could make this an open that needs only
/// Landlock's right to read.
pub fn could_read(call: &Call) -> bool {
    let (number, [_, _, flags, ..]) = modern(call.number, call.args);
    number == SYS_openat2
        || (number == SYS_openat && flags as c_int & (ACCESS.bits() | O_DIRECTORY | O_PATH) == 0)
}

/// The folder and path by which a call names a file that is already there, if it does.
pub fn subject(call: &Call) -> Option<(RawFd, PathBuf)> {
    let (number, [a, b, ..]) = modern(call.number, call.args);
    let (folder, path) = match number {
        SYS_openat | SYS_openat2 | SYS_linkat | SYS_FCHMODAT2 | SYS_fchownat | SYS_utimensat => {
            (a, b)
        }
        SYS_truncate | SYS_setxattr | SYS_lsetxattr | SYS_removexattr | SYS_lremovexattr => {
            (CWD, a)
        }
        #[cfg(target_arch = "x86_64")]
        SYS_futimesat => (a, b),
        #[cfg(target_arch = "x86_64")]
        SYS_utime => (CWD, a),
        _ => return None,
    };
    Some((folder as RawFd, call.caller.memory().path(path).ok()?))
}

/// Spells x86-64's older calls as the ones that both architectures have.
fn modern(number: c_long, args: [u64; 6]) -> (c_long, [u64; 5]) {
    let [a, b, c, d, e, _] = args;
    #[cfg(target_arch = "x86_64")]
    match number {
        SYS_open => return (SYS_openat, [CWD, a, b, c, 0]),
        SYS_creat => {
            return (
                SYS_openat,
                [CWD, a, (O_CREAT | O_WRONLY | O_TRUNC) as u64, b, 0],
            );
        }
        SYS_mkdir => return (SYS_mkdirat, [CWD, a, b, 0, 0]),
        SYS_mknod => return (SYS_mknodat, [CWD, a, b, c, 0]),
        SYS_symlink => return (SYS_symlinkat, [a, CWD, b, 0, 0]),
        SYS_unlink => return (SYS_unlinkat, [CWD, a, 0, 0, 0]),
        SYS_rmdir => return (SYS_unlinkat, [CWD, a, AT_REMOVEDIR as u64, 0, 0]),
        SYS_rename => return (SYS_renameat2, [CWD, a, CWD, b, 0]),
        SYS_link => return (SYS_linkat, [CWD, a, CWD, b, 0]),
        SYS_chmod => return (SYS_FCHMODAT2, [CWD, a, b, 0, 0]),
        SYS_chown => return (SYS_fchownat, [CWD, a, b, c, 0]),
        SYS_lchown => return (SYS_fchownat, [CWD, a, b, c, NO_FOLLOW]),
        SYS_utimes => return (SYS_futimesat, [CWD, a, b, 0, 0]),
        _ => {}
    }
    match number {
        SYS_RENAMEAT => (SYS_renameat2, [a, b, c, d, 0]),
        SYS_fchmodat => (SYS_FCHMODAT2, [a, b, c, 0, 0]),
        _ => (number, [a, b, c, d, e]),
    }
}

impl Reader {
    fn of(call: &Call) -> Reader {
        Reader {
            caller: call.caller,
            memory: call.caller.memory(),
        }
    }

    fn operation(&mut self, number: c_long, [a, b, c, d, e]: [u64; 5]) -> Read {
        use MetadataChange::*;
        let (object, alteration) = match number {
            SYS_openat | SYS_openat2 => {
                let found = OpenCall::find(self.caller, &self.opening(number, [a, b, c, d])?)?;
                return Ok(found.map_or(Operation::LeftToKernel, Operation::Open));
            }
            SYS_mkdirat => return self.make(a, b, New::Folder(c as u32)),
            SYS_mknodat => return self.make(a, b, New::Node(c as u32)),
            SYS_symlinkat => {
                return self
                    .memory
                    .path(a)
                    .and_then(|target| self.make(b, c, New::Link(target)));
            }
            SYS_bind => return self.bind(b, c),
            SYS_unlinkat => return self.remove(a, b, understood_flags(c, AT_REMOVEDIR)?),
            SYS_renameat2 => return self.rename([a, b], [c, d], e),
            SYS_linkat => {
                return self.link(
                    [a, b],
                    [c, d],
                    understood_flags(e, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)?,
                );
            }

            SYS_truncate if (b as i64) < 0 => return Err(Errno::EINVAL),
            SYS_truncate => (self.object(CWD, a, 0)?, Length(b as i64)),
            SYS_fchmod => (self.descriptor(a)?, Mode(b as u32 & 0o7777)),
            SYS_FCHMODAT2 => (self.object(a, b, d)?, Mode(c as u32 & 0o7777)),
            SYS_fchown => (self.descriptor(a)?, Owner(b as u32, c as u32)),
            SYS_fchownat => (self.object(a, b, e)?, Owner(c as u32, d as u32)),
            SYS_utimensat => (self.timed(a, b, d)?, self.times(c, 1)?),
            #[cfg(target_arch = "x86_64")]
            SYS_futimesat => {
                let times = self.times(c, 1000)?;
                (self.timed(a, b, 0)?, times)
            }
            #[cfg(target_arch = "x86_64")]
            SYS_utime => (self.object(CWD, a, 0)?, self.whole_seconds(b)?),
            SYS_setxattr => (self.object(CWD, a, 0)?, self.attribute(b, c, d, e)?),
            SYS_lsetxattr => (self.object(CWD, a, NO_FOLLOW)?, self.attribute(b, c, d, e)?),
            SYS_fsetxattr => (self.descriptor(a)?, self.attribute(b, c, d, e)?),
            SYS_removexattr => (self.object(CWD, a, 0)?, RemoveAttribute(self.name(b)?)),
            SYS_lremovexattr => (
                self.object(CWD, a, NO_FOLLOW)?,
                RemoveAttribute(self.name(b)?),
            ),
            SYS_fremovexattr => (self.descriptor(a)?, RemoveAttribute(self.name(b)?)),
            _ => return Err(Errno::ENOSYS),
        };
        Ok(Operation::Alter(object, alteration))
    }

    fn opening(&mut self, number: c_long, [folder, path, c, d]: [u64; 4]) -> nix::Result<Opening> {
        let (flags, mode, limits) = match number {
            SYS_openat2 => self.open_how(c, d)?,
            _ => (OFlag::from_bits_retain(c as i32), d, ResolveFlag::empty()),
        };
        Ok(Opening {
            folder: folder as RawFd,
            path: self.memory.path(path)?,
            flags,
            mode: mode as u32 & 0o7777,
            limits,
        })
    }

    /// Rejects what the kernel would.
    fn open_how(&mut self, how: u64, size: u64) -> nix::Result<(OFlag, u64, ResolveFlag)> {
        match size {
            ..24 => return Err(Errno::EINVAL),
            ..=4096
                if self.memory.bytes(how, size as usize)?[24..]
                    .iter()
                    .all(|byte| *byte == 0) => {}
            _ => return Err(Errno::E2BIG),
        }
        let [flags, mode, limits] = self.memory.words(how)?;
        // On 64 bits the kernel knows this flag, and the C library calls it 0.
        const LARGE_FILE: u64 = if cfg!(target_arch = "x86_64") {
            0o100000
        } else {
            0o400000
        };
        let flags = i32::try_from(flags & !LARGE_FILE)
            .ok()
            .and_then(OFlag::from_bits);
        let creates =
            |flags: &OFlag| flags.contains(OFlag::O_CREAT) || flags.contains(OFlag::O_TMPFILE);
        let flags = flags.filter(|flags| mode == 0 || (creates(flags) && mode <= 0o7777));
        let (flags, limits) = flags
            .zip(ResolveFlag::from_bits(limits))
            .ok_or(Errno::EINVAL)?;
        Ok((flags, mode, limits))
    }

    fn make(&mut self, folder: u64, path: u64, new: New) -> Read {
        Ok(self
            .entry([folder, path])?
            .map_or(Operation::LeftToKernel, |entry| Operation::Make(entry, new)))
    }

    fn bind(&mut self, address: u64, length: u64) -> Read {
        let address = self.memory.bytes(
            address,
            (length as u32 as usize).min(size_of::<sockaddr_un>()),
        )?;
        let path = address
            .strip_prefix(&(AF_UNIX as u16).to_ne_bytes())
            .and_then(|path| path.split(|byte| *byte == 0).next());
        let entry = path.and_then(|path| {
            PinnedName::find(
                self.caller,
                Start::Callers(AT_FDCWD),
                Path::new(OsStr::from_bytes(path)),
            )
            .ok()
        });
        Ok(entry
            .flatten()
            .map_or(Operation::LeftToKernel, Operation::Bind))
    }

    fn remove(&mut self, folder: u64, path: u64, flags: c_int) -> Read {
        Ok(self
            .entry([folder, path])?
            .map_or(Operation::LeftToKernel, |entry| Operation::Remove {
                entry,
                folder: flags != 0,
            }))
    }

    fn rename(&mut self, from: [u64; 2], to: [u64; 2], flags: u64) -> Read {
        let flags = flags as u32;
        if flags > RENAME_EXCHANGE {
            return Ok(Operation::LeftToKernel);
        }
        let Some(from) = self.entry(from)? else {
            return Ok(Operation::LeftToKernel);
        };
        Ok(self
            .entry(to)?
            .map_or(Operation::LeftToKernel, |to| Operation::Rename {
                from,
                to,
                flags,
            }))
    }

    fn link(&mut self, [folder, path]: [u64; 2], to: [u64; 2], flags: c_int) -> Read {
        let follow = if flags & AT_SYMLINK_FOLLOW == 0 {
            NO_FOLLOW
        } else {
            0
        };
        let source = self.object(folder, path, follow | (flags & AT_EMPTY_PATH) as u64)?;
        Ok(self
            .entry(to)?
            .map_or(Operation::LeftToKernel, |to| Operation::Link { source, to }))
    }

    fn entry(&mut self, [folder, path]: [u64; 2]) -> nix::Result<Option<PinnedName>> {
        PinnedName::find(
            self.caller,
            Start::Callers(folder as RawFd),
            &self.memory.path(path)?,
        )
    }

    fn object(&mut self, folder: u64, path: u64, flags: u64) -> nix::Result<PinnedObject> {
        let flags = understood_flags(flags, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)?;
        let path: PathBuf = self.memory.path(path)?;
        if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH != 0 {
            return self.caller.pin(folder as RawFd).map(PinnedObject);
        }
        PinnedObject::find(
            self.caller,
            Start::Callers(folder as RawFd),
            &path,
            flags & AT_SYMLINK_NOFOLLOW == 0,
        )
    }

    fn descriptor(&self, descriptor: u64) -> nix::Result<PinnedObject> {
        match descriptor as RawFd {
            ..0 => Err(Errno::EBADF),
            descriptor => self.caller.pin(descriptor).map(PinnedObject),
        }
    }

    /// With no path, the calls that set times act on the descriptor.
    fn timed(&mut self, folder: u64, path: u64, flags: u64) -> nix::Result<PinnedObject> {
        if path == 0 && folder as RawFd != AT_FDCWD {
            self.descriptor(folder)
        } else {
            self.object(folder, path, flags)
        }
    }

    fn times(&mut self, address: u64, nanoseconds_per_unit: i64) -> nix::Result<MetadataChange> {
        if address == 0 {
            return Ok(MetadataChange::Times([TimeSpec::UTIME_NOW; 2]));
        }
        let [a, b, c, d] = self.memory.words(address)?.map(|word| word as i64);
        // The kernel checks microseconds before it looks at the path, and nanoseconds after.
        if nanoseconds_per_unit > 1 && [b, d].iter().any(|part| !(0..1_000_000).contains(part)) {
            return Err(Errno::EINVAL);
        }
        Ok(MetadataChange::Times([(a, b), (c, d)].map(
            |(seconds, part)| TimeSpec::new(seconds, part.saturating_mul(nanoseconds_per_unit)),
        )))
    }

    #[cfg(target_arch = "x86_64")]
    fn whole_seconds(&mut self, address: u64) -> nix::Result<MetadataChange> {
        if address == 0 {
            return self.times(0, 1);
        }
        Ok(MetadataChange::Times(
            self.memory
                .words(address)?
                .map(|seconds| TimeSpec::new(seconds as i64, 0)),
        ))
    }

    fn attribute(
        &mut self,
        name: u64,
        value: u64,
        size: u64,
        flags: u64,
    ) -> nix::Result<MetadataChange> {
        if size > LONGEST_ATTRIBUTE {
            return Err(Errno::E2BIG);
        }
        Ok(MetadataChange::SetAttribute {
            name: self.name(name)?,
            value: self.memory.bytes(value, size as usize)?,
            flags: flags as c_int,
        })
    }

    fn name(&mut self, address: u64) -> nix::Result<CString> {
        CString::new(self.memory.path(address)?.into_os_string().into_vec())
            .map_err(|_| Errno::EINVAL)
    }
}

/// arm64 has this call too, though the libc crate does not list it.
pub const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

/// A flag that we do not understand is refused.
fn understood_flags(flags: u64, understood: c_int) -> nix::Result<c_int> {
    Some(flags as c_int)
        .filter(|flags| flags & !understood == 0)
        .ok_or(Errno::EINVAL)
}

/// `O_TRUNC` without write access, which Landlock's second version lets through.
pub fn truncates_unchecked(call: &Call) -> bool {
    let (number, [_, _, flags, ..]) = modern(call.number, call.args);
    let flags = flags as c_int;
    number == SYS_openat
        && flags & O_TRUNC != 0
        && !matches!(flags & ACCESS.bits(), O_WRONLY | O_RDWR)
}
