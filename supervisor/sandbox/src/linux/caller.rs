//! The thread behind a trapped call: its memory and its descriptors.

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::{self, IoSliceMut, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat};
use nix::sys::socket::{MsgFlags, send};
use nix::sys::stat::{Mode, fstat, major, minor};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

use crate::linux::pinned::{PIN, is_same_file, location, reopen};
use crate::linux::portable::ACCESS;
use crate::os::procfs::read_proc;

/// No page is smaller, so a read that stays within this alignment is mapped whole or not at all.
const BLOCK: u64 = 4096;
const POINTER: usize = size_of::<u64>();
/// More than the kernel accepts as arguments or environment.
const LONGEST_LIST: usize = 8 << 20;

/// The last caller's folder in `/proc`, since the next call is usually its own again. The
/// kernel finds nothing in it once that thread is gone, so a reused id is not mistaken for it.
static LAST_FOLDER: Mutex<Option<(u32, OwnedFd)>> = Mutex::new(None);

/// Whether [`Caller::take`] works. Docker's default profile refuses it.
pub fn can_take_descriptors() -> bool {
    let own = pidfd_open(getpid(), PidfdFlags::empty());
    own.is_ok_and(|own| pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()).is_ok())
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
}

impl Caller {
    pub fn new(thread: u32) -> Caller {
        Caller { thread }
    }

    pub fn memory(self) -> Memory {
        Memory {
            thread: Pid::from_raw(self.thread as i32),
            start: 0,
            length: 0,
            block: [0; BLOCK as usize],
        }
    }

    /// The id of the process that this thread belongs to.
    pub fn process(self) -> nix::Result<u32> {
        let status = read_proc(&self.proc("status")).map_err(|_| Errno::ESRCH)?;
        field(&String::from_utf8_lossy(&status), "Tgid:", 10)
            .map(|pid| pid as u32)
            .ok_or(Errno::ESRCH)
    }

    /// The ids of its process and of that one's parent.
    pub fn family(self) -> Option<[u32; 2]> {
        let status = read_proc(&self.proc("status")).ok()?;
        let id = |name| Some(field(&String::from_utf8_lossy(&status), name, 10)? as u32);
        Some([id("Tgid:")?, id("PPid:")?])
    }

    /// The number of the pty that is its controlling terminal.
    pub fn terminal(self) -> Option<u64> {
        let status = String::from_utf8_lossy(&read_proc(&self.proc("stat")).ok()?).into_owned();
        let device = status
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(4)?
            .parse()
            .ok()?;
        (major(device) == 136).then(|| minor(device))
    }

    /// Its memory, for writing. Once the call is known to be waiting still, this is the caller's.
    pub fn open_memory(self) -> io::Result<File> {
        File::options().write(true).open(self.proc("mem"))
    }

    /// `last` keeps the thread's status file open for the next call, which is usually its own again.
    pub fn umask(self, last: &mut Option<(u32, File)>) -> nix::Result<Mode> {
        let read = |status: &File| {
            let mut head = [0; 128];
            let length = status.read_at(&mut head, 0).ok()?;
            field(&String::from_utf8_lossy(&head[..length]), "Umask:", 8)
        };
        // A read fails once its thread is gone, so a reused id is not mistaken for it.
        let cached = last
            .as_ref()
            .filter(|(thread, _)| *thread == self.thread)
            .and_then(|(_, status)| read(status));
        let mask = cached.or_else(|| {
            read(
                &last
                    .insert((self.thread, File::open(self.proc("status")).ok()?))
                    .1,
            )
        });
        mask.map(|mask| Mode::from_bits_truncate(mask as u32))
            .ok_or(Errno::ESRCH)
    }

    /// Whether a signal waits that only this thread can take.
    pub fn has_signal_to_handle(self) -> bool {
        let status = read_proc(&self.proc("status")).unwrap_or_default();
        let value = |name| field(&String::from_utf8_lossy(&status), name, 16).unwrap_or(0);
        let shared = if value("Threads:") == 1 {
            value("ShdPnd:")
        } else {
            0
        };
        (value("SigPnd:") | shared) & !value("SigBlk:") != 0
    }

    pub fn cwd(self) -> io::Result<PathBuf> {
        fs::read_link(self.proc("cwd")).or_else(|cause| match cause.raw_os_error() {
            Some(libc::ENAMETOOLONG) => Ok(location(self.pin(libc::AT_FDCWD)?.as_fd())?),
            _ => Err(cause),
        })
    }

    /// Pins what the caller's descriptor is open on, or its working folder for `AT_FDCWD`.
    pub fn pin(self, descriptor: RawFd) -> nix::Result<OwnedFd> {
        let link = match descriptor {
            libc::AT_FDCWD => "cwd",
            _ => &format!("fd/{descriptor}"),
        };
        let pin_in = |(_, folder): &(u32, OwnedFd)| openat(folder, link, PIN, Mode::empty());
        let by_folder = |last: &mut Option<(u32, OwnedFd)>| {
            let cached = last.as_ref().filter(|(thread, _)| *thread == self.thread);
            if let Some(Ok(pin)) = cached.map(pin_in) {
                return Ok(pin);
            }
            let folder = open(self.proc("").as_str(), PIN, Mode::empty())?;
            pin_in(last.insert((self.thread, folder)))
        };
        // No thread waits for another's use of it.
        let pinned = match LAST_FOLDER.try_lock() {
            Ok(mut last) => by_folder(&mut last),
            Err(_) => by_folder(&mut None),
        };
        pinned.map_err(|errno| {
            if errno == Errno::ENOENT {
                Errno::EBADF
            } else {
                errno
            }
        })
    }

    /// A copy of one of its descriptors. Once the call is known to be waiting still, it is the caller's.
    pub fn take(self, descriptor: RawFd) -> nix::Result<OwnedFd> {
        let process = rustix::process::Pid::from_raw(self.process()? as i32).ok_or(Errno::ESRCH)?;
        pidfd_open(process, PidfdFlags::empty())
            .and_then(|process| pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()))
            .map_err(|errno| Errno::from_raw(errno.raw_os_error()))
    }

    /// Whether its standard error is the standard output or error of `other`.
    pub fn shares_errors_with(self, other: Caller) -> bool {
        let status = |caller: Caller, stream| caller.pin(stream).and_then(fstat).ok();
        let mut others = [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter();
        status(self, libc::STDERR_FILENO).is_some_and(|own| {
            others.any(|stream| status(other, stream).is_some_and(|it| is_same_file(&own, &it)))
        })
    }

    /// A socket's open flags, and the kernel's name for its protocol, such as `TCPv6`.
    pub fn socket_kind(self, descriptor: RawFd) -> Option<(OFlag, Vec<u8>)> {
        let flags =
            OFlag::from_bits_truncate(field(&self.describe(descriptor)?, "flags:", 8)? as i32);
        let link = CString::new(self.proc(&format!("fd/{descriptor}"))).ok()?;
        let mut name = [0u8; 32];
        // SAFETY: both strings end in NUL, and the call writes at most `name.len()` bytes.
        unsafe {
            libc::getxattr(
                link.as_ptr(),
                c"system.sockprotoname".as_ptr(),
                name.as_mut_ptr().cast(),
                name.len(),
            )
        };
        Some((
            flags,
            name.into_iter().take_while(|byte| *byte != 0).collect(),
        ))
    }

    /// The number of the pty whose leader this descriptor is.
    pub fn pty_number(self, descriptor: RawFd) -> Option<u32> {
        field(&self.describe(descriptor)?, "tty-index:", 10).map(|number| number as u32)
    }

    /// Writes a line to the caller's standard error, where it can be reached. It never waits.
    pub fn tell(self, line: &str) -> Option<()> {
        let pin = self.pin(libc::STDERR_FILENO).ok()?;
        let (theirs, ours) = (fstat(&pin).ok()?, fstat(io::stderr()).ok()?);
        let line = format!("{line}\n");
        if is_same_file(&theirs, &ours) {
            return io::stderr().write_all(line.as_bytes()).ok();
        }
        // A socket cannot be opened again, and a file that is not in append mode would be overwritten.
        let own = self.take(libc::STDERR_FILENO).ok();
        match own.map(|own| (fstat(&own).map(|it| it.st_mode & libc::S_IFMT), own)) {
            Some((Ok(libc::S_IFREG), file)) => {
                return File::from(file).write_all(line.as_bytes()).ok();
            }
            Some((Ok(libc::S_IFSOCK), socket)) => {
                let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
                return send(socket.as_raw_fd(), line.as_bytes(), flags)
                    .ok()
                    .map(drop);
            }
            _ => {}
        }
        // We write with our own rights, so one snapshot must show that the caller could write
        // this very file itself.
        let snapshot = self.describe(libc::STDERR_FILENO)?;
        let pinned = Caller::new(std::process::id()).describe(pin.as_raw_fd())?;
        let same = |name| {
            field(&snapshot, name, 10).is_some_and(|value| field(&pinned, name, 10) == Some(value))
        };
        let flags = field(&snapshot, "flags:", 8)? as i32;
        let keeps_offset =
            theirs.st_mode & libc::S_IFMT == libc::S_IFREG && flags & libc::O_APPEND == 0;
        // Not "anything but read-only": a fourth mode does neither, and Landlock lets it open any file.
        let writes = matches!(flags & ACCESS.bits(), libc::O_WRONLY | libc::O_RDWR);
        if !(same("ino:") && same("mnt_id:") && writes) || keeps_offset {
            return None;
        }
        let stream = reopen(
            pin.as_fd(),
            OFlag::O_WRONLY | OFlag::O_APPEND | OFlag::O_NONBLOCK,
        )
        .ok()?;
        File::from(stream).write_all(line.as_bytes()).ok()
    }

    fn describe(self, descriptor: RawFd) -> Option<String> {
        fs::read_to_string(self.proc(&format!("fdinfo/{descriptor}"))).ok()
    }

    fn proc(self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.thread)
    }
}

/// A number from a `/proc` file of `name: value` lines.
fn field(text: &str, name: &str, radix: u32) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    u64::from_str_radix(value.trim(), radix).ok()
}

/// Copies out of a caller's memory, keeping the last block, since arguments lie side by side.
pub struct Memory {
    thread: Pid,
    start: u64,
    length: usize,
    block: [u8; BLOCK as usize],
}

impl Memory {
    pub fn path(&mut self, address: u64) -> nix::Result<PathBuf> {
        self.text(address, libc::PATH_MAX as usize, Errno::ENAMETOOLONG)
            .map(PathBuf::from)
    }

    /// The first `most` entries of a list such as argv. A null list is an empty one.
    pub fn list(&mut self, address: u64, most: usize) -> nix::Result<Vec<OsString>> {
        let mut pointers = Vec::new();
        while address != 0 && pointers.len() < most {
            match self.words(address.wrapping_add((pointers.len() * POINTER) as u64))? {
                [0] => break,
                _ if pointers.len() * POINTER > LONGEST_LIST => return Err(Errno::E2BIG),
                [pointer] => pointers.push(pointer),
            }
        }
        let mut room = LONGEST_LIST;
        let read = |pointer| {
            self.text(pointer, room, Errno::E2BIG)
                .inspect(|text| room -= text.len())
        };
        pointers.into_iter().map(read).collect()
    }

    pub fn words<const N: usize>(&mut self, address: u64) -> nix::Result<[u64; N]> {
        let bytes = self.bytes(address, N * POINTER)?;
        let (words, _) = bytes.as_chunks();
        Ok(std::array::from_fn(|index| {
            u64::from_ne_bytes(words[index])
        }))
    }

    pub fn bytes(&mut self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let block = self.block_from(address.wrapping_add(bytes.len() as u64))?;
            bytes.extend_from_slice(&block[..block.len().min(length - bytes.len())]);
        }
        Ok(bytes)
    }

    fn text(&mut self, address: u64, limit: usize, too_long: Errno) -> nix::Result<OsString> {
        let mut text = Vec::new();
        loop {
            let block = self.block_from(address.wrapping_add(text.len() as u64))?;
            let end = block.iter().position(|byte| *byte == 0);
            text.extend_from_slice(&block[..end.unwrap_or(block.len())]);
            if text.len() >= limit {
                return Err(too_long);
            }
            if end.is_some() {
                return Ok(OsString::from_vec(text));
            }
        }
    }

    /// The bytes from `address` to the end of its block; never empty.
    fn block_from(&mut self, address: u64) -> nix::Result<&[u8]> {
        if address.wrapping_sub(self.start) >= self.length as u64 {
            let remote = RemoteIoVec {
                base: address as usize,
                len: (BLOCK - address % BLOCK) as usize,
            };
            self.length = 0;
            let local = IoSliceMut::new(&mut self.block[..remote.len]);
            if process_vm_readv(self.thread, &mut [local], &[remote])? != remote.len {
                return Err(Errno::EFAULT);
            }
            (self.start, self.length) = (address, remote.len);
        }
        Ok(&self.block[(address - self.start) as usize..self.length])
    }
}
