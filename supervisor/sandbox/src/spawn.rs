//! Starts the monitor and, below it, the confined agent.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use caps::CapSet;
use landlock::{RulesetCreated, RulesetStatus};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::{self, ForkResult, Pid, fork, geteuid, getpgrp, setpgid, setsid, tcsetpgrp};

use crate::bpf::Filter;
use crate::listener::Listener;
use crate::monitor::Watch;
use crate::{Boundary, Error, ExecGate, FAILED, Kernel, Monitor, REFUSED, filter, handlers, step};

const NOT_FOUND: u8 = 127;

/// The agent's end of its pty.
pub struct Pty {
    pub follower: OwnedFd,
    /// Which of stdin, stdout and stderr it replaces.
    pub stdio: [bool; 3],
    /// Otherwise the agent starts in the pty's background, and stops if it wants the keyboard.
    pub foreground: bool,
}

pub struct Launch {
    /// The program, with its arguments and its whole environment.
    pub command: Command,
    pub kernel: Kernel,
    /// `None` leaves only the exec gate.
    pub boundary: Option<Boundary>,
    pub pty: Option<Pty>,
    /// A folder for the monitor to remove if the supervisor dies before it can.
    pub runtime: PathBuf,
}

/// An agent that is confined, or getting there, and has run nothing yet.
pub struct Held {
    monitor: Monitor,
    start: UnixStream,
}

/// Call this before the process has a second thread: the children go on running Rust code.
pub fn spawn(launch: Launch) -> Result<Held, Error> {
    if launch.boundary.is_some() && !launch.kernel.has_landlock() {
        return Err(Error::NoLandlock);
    }
    let (channel, monitors_channel) = UnixStream::pair().map_err(step("reach the monitor"))?;
    let (start, agents_start) = UnixStream::pair().map_err(step("reach the agent"))?;
    prctl::set_child_subreaper(true).map_err(step("adopt orphans"))?;
    // Blocked before the fork, so that no handler of the supervisor ever runs in a child.
    let mask = SigSet::all()
        .thread_swap_mask(SigmaskHow::SIG_SETMASK)
        .map_err(step("block signals"))?;
    // SAFETY: the process has one thread, so the child inherits no held lock.
    let forked = unsafe { fork() };
    if let Ok(ForkResult::Child) = forked {
        drop((channel, start));
        in_child(|| become_monitor(launch, monitors_channel, agents_start));
    }
    mask.thread_set_mask().map_err(step("unblock signals"))?;
    match forked.map_err(step("start the monitor"))? {
        ForkResult::Parent { child } => Ok(Held {
            monitor: Monitor {
                pid: child,
                channel,
            },
            start,
        }),
        ForkResult::Child => unreachable!("the child has exited above"),
    }
}

impl Held {
    pub fn monitor_pid(&self) -> u32 {
        self.monitor.pid()
    }

    /// Starts the notification loop, then the agent. An agent that could not be confined has said
    /// why and exited, which the monitor reports like any other end.
    pub fn release(mut self, gate: impl ExecGate) -> Result<Monitor, Error> {
        if let Some(listener) =
            receive_listener(&self.start).map_err(step("receive the listener"))?
        {
            thread::Builder::new()
                .spawn(|| handlers::serve(Listener::new(listener), gate))
                .map_err(step("start the notification loop"))?;
        }
        let _ = self.start.write_all(&[0]);
        Ok(self.monitor)
    }
}

/// Runs `body` and exits, so that a child never returns into its parent's code or destructors.
fn in_child(body: impl FnOnce() -> Result<u8, Error>) -> ! {
    let status = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            let _ = writeln!(io::stderr(), "zapbox: {error}");
            FAILED
        }
        Err(_) => FAILED,
    };
    // SAFETY: `_exit` takes no pointer and does not return.
    unsafe { libc::_exit(status.into()) }
}

fn become_monitor(launch: Launch, channel: UnixStream, start: UnixStream) -> Result<u8, Error> {
    // A new session even without a pty: `/dev/tty` must never mean the owner's terminal.
    setsid().map_err(step("start a new session"))?;
    if let Some(pty) = &launch.pty {
        // SAFETY: this request takes an integer.
        Errno::result(unsafe { libc::ioctl(pty.follower.as_raw_fd(), libc::TIOCSCTTY, 0) })
            .map_err(step("take the pty"))?;
    }
    prctl::set_child_subreaper(true).map_err(step("adopt orphans"))?;
    // SAFETY: the default disposition runs no code of ours. If it stayed ignored, no status would reach us.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }.map_err(step("watch children"))?;
    // SAFETY: the monitor has one thread.
    let agent = match unsafe { fork() }.map_err(step("start the agent"))? {
        ForkResult::Child => in_child(|| become_agent(launch, start)),
        ForkResult::Parent { child } => child,
    };
    // The agent does the same; whichever is first, the group exists before it is signalled.
    let _ = setpgid(agent, agent);
    drop(start);
    let watch = Watch {
        agent,
        channel,
        terminal: launch.pty.map(|pty| pty.follower),
    };
    close_all_but([
        Some(watch.channel.as_raw_fd()),
        watch.terminal.as_ref().map(AsRawFd::as_raw_fd),
    ]);
    if !watch.run() {
        crate::remove_runtime(&launch.runtime);
    }
    // Closed now, because the supervisor waits for it and an exit takes longer.
    drop(watch);
    Ok(0)
}

fn become_agent(mut launch: Launch, mut start: UnixStream) -> Result<u8, Error> {
    // The rules look at the inherited stdio, so they are built before the pty replaces it.
    let rules = launch
        .boundary
        .as_ref()
        .map(|boundary| boundary.ruleset(launch.kernel, launch.pty.as_ref()))
        .transpose()?;
    setpgid(Pid::from_raw(0), Pid::from_raw(0)).map_err(step("start a process group"))?;
    if let Some(pty) = &launch.pty {
        take_pty(pty).map_err(step("attach the pty"))?;
    }
    close_range(3, RawFd::MAX, libc::CLOSE_RANGE_CLOEXEC)
        .map_err(step("close spare descriptors"))?;
    let listener = confine(rules, launch.kernel)?;
    // Our copy closes here. Were it kept, calls would wait for ever after the supervisor's death.
    send_listener(&start, listener).map_err(step("hand over the listener"))?;
    if start.read_exact(&mut [0]).is_err() {
        return Ok(FAILED);
    }
    restore_signals().map_err(step("restore signals"))?;
    let cause = launch.command.exec();
    let _ = writeln!(
        io::stderr(),
        "zapbox: cannot run {:?}: {cause}",
        launch.command.get_program()
    );
    Ok(if cause.kind() == io::ErrorKind::NotFound {
        NOT_FOUND
    } else {
        REFUSED
    })
}

fn take_pty(pty: &Pty) -> nix::Result<()> {
    if pty.foreground {
        tcsetpgrp(&pty.follower, getpgrp())?;
    }
    let replace = [unistd::dup2_stdin, unistd::dup2_stdout, unistd::dup2_stderr];
    replace
        .into_iter()
        .zip(pty.stdio)
        .filter(|(_, wanted)| *wanted)
        .try_for_each(|(replace, _)| replace(&pty.follower))
}

/// Confines this process, and returns its listener if the kernel gives one.
fn confine(rules: Option<RulesetCreated>, kernel: Kernel) -> Result<Option<OwnedFd>, Error> {
    let mut rows = Vec::new();
    if let Some(rules) = rules {
        drop_capabilities().map_err(|cause| step("drop capabilities")(io::Error::other(cause)))?;
        // This also sets no_new_privs, which keeps root from regaining capabilities at exec.
        if rules.restrict_self()?.ruleset == RulesetStatus::NotEnforced {
            return Err(Error::NoLandlock);
        }
        rows.extend(filter::refusals());
        if !kernel.governs_ioctls() {
            rows.extend(filter::opens_for_ioctl());
        }
        if !kernel.listener {
            return Filter::compile(&rows)
                .install()
                .map(|()| None)
                .map_err(step("install the seccomp filter"));
        }
        rows.extend(filter::ptys());
    } else if !kernel.listener {
        return Ok(None);
    }
    rows.extend(filter::exec_gate());
    prctl::set_no_new_privs().map_err(step("give up new privileges"))?;
    Filter::compile(&rows)
        .install_with_listener()
        .map(Some)
        .map_err(step("install the exec gate"))
}

fn drop_capabilities() -> Result<(), caps::errors::CapsError> {
    if geteuid().is_root() && caps::has_cap(None, CapSet::Effective, caps::Capability::CAP_SETPCAP)?
    {
        caps::clear(None, CapSet::Bounding)?;
    }
    [
        CapSet::Ambient,
        CapSet::Inheritable,
        CapSet::Effective,
        CapSet::Permitted,
    ]
    .into_iter()
    .try_for_each(|set| caps::clear(None, set))
}

/// Leaves signals as an exec would, a moment early: caught ones default, ignored ones ignored.
fn restore_signals() -> nix::Result<()> {
    for number in
        Signal::iterator().filter(|number| !matches!(number, Signal::SIGKILL | Signal::SIGSTOP))
    {
        // SAFETY: neither disposition runs code of ours, and the old handler is never called.
        unsafe {
            if matches!(signal(number, SigHandler::SigDfl)?, SigHandler::SigIgn) {
                signal(number, SigHandler::SigIgn)?;
            }
        }
    }
    SigSet::empty().thread_set_mask()
}

fn send_listener(start: &UnixStream, listener: Option<OwnedFd>) -> nix::Result<usize> {
    let descriptors: Vec<RawFd> = listener.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(
        start.as_raw_fd(),
        &[IoSlice::new(&[0])],
        &rights,
        MsgFlags::empty(),
        None,
    )
}

fn receive_listener(start: &UnixStream) -> nix::Result<Option<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    loop {
        let mut data = [IoSliceMut::new(&mut byte)];
        let message = match recvmsg::<()>(
            start.as_raw_fd(),
            &mut data,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        ) {
            Err(Errno::EINTR) => continue,
            received => received?,
        };
        let Some(ControlMessageOwned::ScmRights(descriptors)) = message.cmsgs()?.next() else {
            return Ok(None);
        };
        // SAFETY: the kernel made this descriptor in the call above, and nothing else holds its number.
        return Ok(descriptors
            .first()
            .map(|raw| unsafe { OwnedFd::from_raw_fd(*raw) }));
    }
}

/// The monitor holds nothing of the supervisor's, so that pipes and the pty close when it dies.
fn close_all_but(mut kept: [Option<RawFd>; 2]) {
    kept.sort();
    let mut first = 0;
    for descriptor in kept.into_iter().flatten().chain([RawFd::MAX]) {
        if first < descriptor {
            let _ = close_range(first, descriptor - 1, 0);
        }
        first = descriptor.saturating_add(1);
    }
}

fn close_range(first: RawFd, last: RawFd, flags: libc::c_uint) -> nix::Result<()> {
    // SAFETY: only forked children call this, and they exec or `_exit` without using or dropping
    // the owners of these descriptors.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}
