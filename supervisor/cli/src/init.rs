//! zapbox as a container's pid 1.
//!
//! The kernel gives pid 1 no signal that it does not handle, hands it every orphan, and kills all
//! the others when it ends. So pid 1 only handles that, and a second zapbox does the work.

use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::errno::Errno;
use nix::libc::SI_KERNEL;
use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use zapbox_sandbox::{FAILED, Process};

use crate::out::say;

/// Less than the ten seconds after which `docker stop` kills.
const GRACE: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// As pid 1, runs this command line in a child and returns its exit status.
pub fn run_if_init() -> Option<u8> {
    (process::id() == 1).then(|| {
        let status = supervise().unwrap_or_else(|cause| {
            say(format!("cannot act as the container's init: {cause}"));
            FAILED
        });
        terminate_orphans();
        status
    })
}

fn supervise() -> io::Result<u8> {
    // It stays in our process group, which the kernel will not stop on Ctrl-Z: no shell could
    // continue it.
    let child = Command::new("/proc/self/exe")
        .arg0("zapbox")
        .args(env::args_os().skip(1))
        .spawn()?;
    let child = Pid::from_raw(child.id().cast_signed());
    // After the spawn, or the child would inherit the mask.
    let handled = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
    handled.thread_block()?;
    let signals = SignalFd::with_flags(&handled, SfdFlags::SFD_CLOEXEC)?;
    loop {
        match reap() {
            Ok(WaitStatus::Exited(pid, code)) if pid == child => return Ok(code as u8),
            Ok(WaitStatus::Signaled(pid, by, _)) if pid == child => return Ok(128 + by as u8),
            Ok(WaitStatus::StillAlive) => pass_on(&signals, child)?,
            Ok(_orphan) => {}
            // nix has no name for a real-time signal, nor says whom it killed.
            Err(Errno::EINVAL) if kill(child, None).is_ok() => {}
            Err(cause) => return Err(cause.into()),
        }
    }
}

/// Waits for one signal.
fn pass_on(signals: &SignalFd, child: Pid) -> nix::Result<()> {
    let Some(arrived) = signals.read_signal()? else {
        return Ok(());
    };
    match Signal::try_from(arrived.ssi_signo.cast_signed())? {
        SIGCHLD => Ok(()),
        // The terminal sent it to the whole group, and a second Ctrl-C means more than the first.
        SIGINT | SIGQUIT if arrived.ssi_code == SI_KERNEL => Ok(()),
        signal => kill(child, signal),
    }
}

/// Lets what outlives the child, such as the hosts of `serve`, close its sessions in order.
fn terminate_orphans() {
    // An unreaped child's id cannot be reused.
    for orphan in Process::all().filter(|process| process.parent == 1) {
        let _ = kill(Pid::from_raw(orphan.pid.cast_signed()), SIGTERM);
    }
    let deadline = Instant::now() + GRACE;
    while Instant::now() < deadline {
        match reap() {
            Ok(WaitStatus::StillAlive) => thread::sleep(POLL_INTERVAL),
            Err(Errno::ECHILD) => return,
            _ => {}
        }
    }
}

fn reap() -> nix::Result<WaitStatus> {
    waitpid(None, Some(WaitPidFlag::WNOHANG))
}
