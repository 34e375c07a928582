//! What `/proc` says about a process.

use std::ffi::{OsStr, OsString};
use std::io::IoSliceMut;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use nix::sys::signal::Signal;
use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg, setsockopt, sockopt::PassCred,
};
use nix::time::{ClockId, clock_gettime};
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

use super::procfs::read_proc;
use crate::Process;

/// The unit of times in `/proc`, on every architecture that we run on.
const TICK: Duration = Duration::from_millis(10);

/// Read once, so that one process always has the same start time.
static BOOT: LazyLock<SystemTime> = LazyLock::new(|| {
    let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(Duration::ZERO, Duration::from);
    SystemTime::now() - uptime
});

impl Process {
    pub fn find(pid: u32) -> io::Result<Process> {
        let stat = read_proc(&format!("/proc/{pid}/stat"))?;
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

    pub fn cwd(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    pub fn all() -> impl Iterator<Item = Process> {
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
    let peek = MsgFlags::MSG_PEEK;
    let message = recvmsg::<()>(stream.as_raw_fd(), &mut data, Some(&mut space), peek)?;
    match message.cmsgs()?.next() {
        Some(ControlMessageOwned::ScmCredentials(sender)) => Process::find(sender.pid() as u32),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// The processes of the session that this monitor leads.
pub fn below(monitor: u32) -> impl Iterator<Item = Process> {
    Process::all().filter(move |process| process.lineage().any(|above| above.parent == monitor))
}

/// Through a descriptor, because the id of a process that is not our child can be reused at any time.
pub fn signal(process: &Process, signal: Signal) -> io::Result<()> {
    let pid = Pid::from_raw(process.pid.cast_signed());
    let signal = rustix::process::Signal::from_named_raw(signal as i32);
    let (pid, signal) = pid.zip(signal).ok_or(io::ErrorKind::InvalidInput)?;
    let pinned = pidfd_open(pid, PidfdFlags::empty())?;
    if process.is_alive() {
        pidfd_send_signal(pinned, signal)?;
    }
    Ok(())
}
