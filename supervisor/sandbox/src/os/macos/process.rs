//! What macOS says about a process.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt::LocalPeerPid};
use nix::unistd::{Pid, getsid};

use super::libproc;
use crate::Process;
use crate::os::membership::Membership;
use crate::os::procargs;

impl Process {
    pub fn find(pid: u32) -> io::Result<Process> {
        let status = libproc::status(pid)?;
        let since_epoch = Duration::from_secs(status.pbi_start_tvsec)
            + Duration::from_micros(status.pbi_start_tvusec);
        Ok(Process {
            pid,
            parent: status.pbi_ppid,
            sid: getsid(Some(Pid::from_raw(pid.cast_signed())))?.as_raw() as u32,
            started: SystemTime::UNIX_EPOCH + since_epoch,
        })
    }

    /// Empty once the process is gone.
    pub fn argv(&self) -> Vec<OsString> {
        let block = libproc::argument_block(self.pid);
        block
            .and_then(|block| procargs::parse(&block))
            .unwrap_or_default()
    }

    pub fn program(&self) -> Option<PathBuf> {
        libproc::program(self.pid).ok()
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        libproc::cwd(self.pid).ok()
    }

    pub fn all() -> impl Iterator<Item = Process> {
        let pids = libproc::pids().into_iter().filter(|pid| *pid != 0);
        pids.filter_map(|pid| Process::find(pid).ok())
    }
}

/// The processes of the session that this monitor leads.
pub fn below(monitor: u32) -> impl Iterator<Item = Process> {
    Membership::of(monitor)
        .take(Process::all())
        .to_vec()
        .into_iter()
}

/// Nothing pins an id here. Ids are given out in turn, so for this one to be reused between the
/// two calls, every other would have to be used first.
pub fn signal(process: &Process, signal: Signal) -> nix::Result<()> {
    match process.is_alive() {
        true => kill(Pid::from_raw(process.pid.cast_signed()), signal),
        false => Ok(()),
    }
}

/// Binds a socket whose connections [`peer_of`] can name.
pub fn listen_for_peers(path: &Path) -> io::Result<UnixListener> {
    UnixListener::bind(path)
}

/// The last process to use the other end. It tells whose question this is, and never who may answer.
pub fn peer_of(stream: &UnixStream) -> io::Result<Process> {
    Process::find(getsockopt(stream, LocalPeerPid)?.cast_unsigned())
}

/// Whoever is behind a request. With no trapped calls, that is always a whole process.
#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
}

impl Caller {
    pub fn new(thread: u32) -> Caller {
        Caller { thread }
    }

    pub fn process(self) -> io::Result<u32> {
        libproc::status(self.thread).map(|status| status.pbi_pid)
    }

    pub fn cwd(self) -> io::Result<PathBuf> {
        libproc::cwd(self.thread)
    }
}
