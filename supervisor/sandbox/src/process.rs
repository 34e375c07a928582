//! What `/proc` says about a process.

use std::ffi::{OsStr, OsString};
use std::io::IoSliceMut;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{fs, io, iter};

use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt::PassCred,
};
use nix::time::{ClockId, clock_gettime};

/// The unit of times in `/proc`, on every architecture that we run on.
const TICK: Duration = Duration::from_millis(10);
/// Ends a walk up the tree that a reused id has turned into a circle.
const DEEPEST_LINEAGE: usize = 4096;

/// Read once, so that one process always has the same start time.
static BOOT: LazyLock<SystemTime> = LazyLock::new(|| {
    let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME)
        .map(Duration::from)
        .unwrap_or_default();
    SystemTime::now() - uptime
});

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// Its session in the sense of `setsid`.
    pub sid: u32,
    /// Rounded down to 10 ms.
    pub started: SystemTime,
}

/// An id is reused; an id with its start time is not.
impl PartialEq for Process {
    fn eq(&self, other: &Process) -> bool {
        (self.pid, self.started) == (other.pid, other.started)
    }
}

impl Process {
    pub fn find(pid: u32) -> io::Result<Process> {
        let stat = fs::read(format!("/proc/{pid}/stat"))?;
        // The process chooses its name, so the fields are counted from the last bracket.
        let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
        let fields = String::from_utf8_lossy(after_name);
        let field = |index| fields.split_whitespace().nth(index)?.parse::<u64>().ok();
        let (parent, ticks) = field(1).zip(field(19)).ok_or(io::ErrorKind::InvalidData)?;
        let since_boot = Duration::from_millis(ticks * TICK.as_millis() as u64);
        Ok(Process {
            pid,
            parent: parent as u32,
            sid: field(3).unwrap_or_default() as u32,
            started: *BOOT + since_boot,
        })
    }

    pub fn is_alive(&self) -> bool {
        Process::find(self.pid).is_ok_and(|now| now == *self)
    }

    /// This process, its parent, and so on up.
    pub fn lineage(self) -> impl Iterator<Item = Process> {
        iter::successors(Some(self), |child| Process::find(child.parent).ok()).take(DEEPEST_LINEAGE)
    }

    /// Empty once the process is gone.
    pub fn argv(&self) -> Vec<OsString> {
        let line = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        let words = line.split_inclusive(|byte| *byte == 0);
        words
            .map(|word| OsStr::from_bytes(word.strip_suffix(&[0]).unwrap_or(word)).to_owned())
            .collect()
    }

    pub fn program(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.pid)).ok()
    }

    pub(crate) fn all() -> impl Iterator<Item = Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Process::find(entry.file_name().to_str()?.parse().ok()?).ok())
    }
}

/// Binds a socket whose connections [`peer_of`] can name.
pub fn listen_for_peers(path: &Path) -> io::Result<UnixListener> {
    let listener = UnixListener::bind(path)?;
    setsockopt(&listener, PassCred, &true)?;
    Ok(listener)
}

/// The process that sent the next bytes. It tells whose question this is, and never who may answer.
///
/// Not the one that connected: on older kernels that is the supervisor itself.
pub fn peer_of(stream: &UnixStream) -> io::Result<Process> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(UnixCredentials));
    let mut data = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(
        stream.as_raw_fd(),
        &mut data,
        Some(&mut space),
        MsgFlags::MSG_PEEK,
    )?;
    match message.cmsgs()?.next() {
        Some(ControlMessageOwned::ScmCredentials(sender)) => Process::find(sender.pid() as u32),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}
