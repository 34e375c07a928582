//! The signals that the supervisor passes on or acts on, as something to poll.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

use nix::errno::Errno;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, killpg, raise, sigaction};
use nix::unistd::getpgrp;

const HANDLED: [Signal; 9] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH,
];

/// One bit for each signal that has arrived and was not yet taken.
static PENDING: AtomicU32 = AtomicU32::new(0);
/// Where the handler writes to wake the poll. Never closed, because a handler may run at any time.
static WAKE: AtomicI32 = AtomicI32::new(-1);

/// Signals held back while the session starts, so that none is lost and none ends it half made.
pub struct Signals(SigSet);

impl Signals {
    /// Call before the fork and before any thread. Threads inherit the mask, which leaves the
    /// caller of [`Signals::listen`] as the only one that is ever interrupted.
    pub fn catch() -> io::Result<Signals> {
        let held: SigSet = HANDLED.into_iter().collect();
        held.thread_block()?;
        Ok(Signals(held))
    }

    /// Installs the handlers. This comes after the fork, so the monitor and the agent start with
    /// the dispositions that the user gave zapbox.
    pub fn listen(self) -> io::Result<Caught> {
        let woken = wake_anew()?;
        let mut ignored = SigSet::empty();
        for signal in HANDLED {
            let before = set_handler(signal, SigHandler::Handler(note))?;
            // What was ignored at the start, as by `nohup`, stays ignored.
            if matches!(before, SigHandler::SigIgn) && !matches!(signal, SIGCONT | SIGWINCH) {
                set_handler(signal, before)?;
                ignored.add(signal);
            }
        }
        self.0.thread_unblock()?;
        Ok(Caught { woken, ignored })
    }
}

/// Readable when a signal has arrived.
pub struct Caught {
    woken: UnixStream,
    ignored: SigSet,
}

impl Caught {
    /// For the monitor, which hears of nothing but its children.
    pub(crate) fn children() -> io::Result<Caught> {
        let woken = wake_anew()?;
        set_handler(SIGCHLD, SigHandler::Handler(note))?;
        SigSet::from(SIGCHLD).thread_unblock()?;
        Ok(Caught {
            woken,
            ignored: SigSet::empty(),
        })
    }

    pub(crate) fn silence(&self) {
        while let Ok(1..) = (&self.woken).read(&mut [0; 64]) {}
    }

    /// The signals that arrived since the last call.
    pub fn take(&self) -> impl Iterator<Item = Signal> + use<> {
        self.silence();
        let pending = PENDING.swap(0, SeqCst);
        HANDLED
            .into_iter()
            .filter(move |&signal| pending & bit(signal) != 0)
    }

    /// Whether `signal` has arrived and is still to be taken.
    pub fn is_pending(&self, signal: Signal) -> bool {
        PENDING.load(SeqCst) & bit(signal) != 0
    }

    pub fn is_ignored(&self, signal: Signal) -> bool {
        self.ignored.contains(signal)
    }

    /// Stops this process, or its whole job, with a job-control signal, and returns once continued.
    /// False if it did not stop: the kernel spares a job that no shell could continue.
    pub fn suspend(&self, signal: Signal, whole_job: bool) -> io::Result<bool> {
        PENDING.fetch_and(!bit(SIGCONT), SeqCst);
        let before = set_handler(signal, SigHandler::SigDfl)?;
        let sent = if whole_job {
            killpg(getpgrp(), signal)
        } else {
            raise(signal)
        };
        set_handler(signal, before)?;
        sent?;
        Ok(self.is_pending(SIGCONT))
    }
}

impl AsFd for Caught {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.woken.as_fd()
    }
}

/// Gives the handler somewhere to write, and returns the end to poll.
fn wake_anew() -> io::Result<UnixStream> {
    let (woken, wake) = UnixStream::pair()?;
    woken.set_nonblocking(true)?;
    wake.set_nonblocking(true)?;
    WAKE.store(wake.into_raw_fd(), SeqCst);
    Ok(woken)
}

fn bit(signal: Signal) -> u32 {
    1 << signal as u32
}

fn set_handler(signal: Signal, handler: SigHandler) -> io::Result<SigHandler> {
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the only function ever installed for these signals is `note`, which is async-signal-safe.
    Ok(unsafe { sigaction(signal, &action) }?.handler())
}

extern "C" fn note(signal: libc::c_int) {
    let errno = Errno::last_raw();
    PENDING.fetch_or(1 << signal, SeqCst);
    // SAFETY: writes one byte of a static to a descriptor that is never closed. If the socket is
    // full, its reader is awake already.
    unsafe { libc::write(WAKE.load(SeqCst), b"!".as_ptr().cast(), 1) };
    Errno::set_raw(errno);
}
