//! The two forked children: the monitor and, below it, the agent until its exec.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::{self, ForkResult, Pid, fork, getpgrp, setpgid, setsid, tcsetpgrp};
use rustix::process::ioctl_tiocsctty;

use crate::monitor::MonitorLoop;
use crate::{Error, FAILED, Launch, Pty, REFUSED, os, step};

const NOT_FOUND: u8 = 127;

/// What the agent's process does to confine itself. It is given the channel on which it is released.
pub trait Confine: FnOnce(&mut Launch, &UnixStream) -> Result<(), Error> {}
impl<F: FnOnce(&mut Launch, &UnixStream) -> Result<(), Error>> Confine for F {}

/// Forks the monitor, which forks the agent. Returns the monitor's id, the channel to it, and the
/// channel on which one byte releases the agent.
pub fn start_tree(
    launch: Launch,
    confine: impl Confine,
) -> Result<(Pid, UnixStream, UnixStream), Error> {
    let (channel, monitors_channel) = UnixStream::pair().map_err(step("reach the monitor"))?;
    let (start, agents_start) = UnixStream::pair().map_err(step("reach the agent"))?;
    // SAFETY: `spawn` is called before any other thread is started, and on Linux its caller waits for
    // our message, holding no lock but, at most, the allocator's, which the C library takes around a fork.
    match unsafe { fork() }.map_err(step("start the monitor"))? {
        ForkResult::Parent { child } => Ok((child, channel, start)),
        ForkResult::Child => {
            drop((channel, start));
            in_child(|| become_monitor(launch, confine, monitors_channel, agents_start))
        }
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

fn become_monitor(
    launch: Launch,
    confine: impl Confine,
    channel: UnixStream,
    start: UnixStream,
) -> Result<u8, Error> {
    SigSet::all()
        .thread_set_mask()
        .map_err(step("block signals"))?;
    // A new session even without a pty: `/dev/tty` must never mean the owner's terminal.
    setsid().map_err(step("start a new session"))?;
    if let Some(pty) = &launch.pty {
        ioctl_tiocsctty(&pty.follower).map_err(step("take the pty"))?;
    }
    #[cfg(target_os = "linux")]
    os::adopt_orphans()?;
    // SAFETY: the default disposition runs no code of ours. If it stayed ignored, no status would reach us.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }.map_err(step("watch children"))?;
    // SAFETY: the monitor has one thread.
    let agent = match unsafe { fork() }.map_err(step("start the agent"))? {
        ForkResult::Child => in_child(|| become_agent(launch, confine, start)),
        ForkResult::Parent { child } => child,
    };
    // The agent does the same; whichever is first, the group exists before it is signalled.
    let _ = setpgid(agent, agent);
    // Now, so that no owner of a descriptor is dropped after its number has been closed below.
    drop((confine, start, launch.pipes));
    let watch = MonitorLoop {
        agent,
        channel,
        terminal: launch.pty.map(|pty| pty.follower),
    };
    close_all_but([
        Some(watch.channel.as_raw_fd()),
        watch.terminal.as_ref().map(AsRawFd::as_raw_fd),
    ]);
    if !watch.run() {
        let _ = launch
            .boundary
            .and_then(|boundary| File::create(boundary.brokering?.tombstone).ok());
        crate::remove_runtime(&launch.runtime);
    }
    // Closed now, because the supervisor waits for it and an exit takes longer.
    drop(watch);
    Ok(0)
}

fn become_agent(
    mut launch: Launch,
    confine: impl Confine,
    mut start: UnixStream,
) -> Result<u8, Error> {
    setpgid(Pid::from_raw(0), Pid::from_raw(0)).map_err(step("start a process group"))?;
    if let Some(pty) = &launch.pty {
        take_pty(pty).map_err(step("attach the pty"))?;
    }
    if let Some(pipes) = &launch.pipes {
        replace_streams(pipes.each_ref().map(Some)).map_err(step("attach the pipes"))?;
    }
    os::close_spares_on_exec().map_err(step("close spare descriptors"))?;
    confine(&mut launch, &start)?;
    if start.read_exact(&mut [0]).is_err() {
        return Ok(FAILED);
    }
    restore_signals().map_err(step("restore signals"))?;
    let cause = launch.command.exec();
    let program = launch.command.get_program();
    let _ = writeln!(io::stderr(), "zapbox: cannot run {program:?}: {cause}");
    Ok(match cause.kind() {
        io::ErrorKind::NotFound => NOT_FOUND,
        _ => REFUSED,
    })
}

fn take_pty(pty: &Pty) -> nix::Result<()> {
    if pty.foreground {
        tcsetpgrp(&pty.follower, getpgrp())?;
    }
    replace_streams(pty.stdio.map(|wanted| wanted.then_some(&pty.follower)))
}

fn replace_streams(streams: [Option<&OwnedFd>; 3]) -> nix::Result<()> {
    let replace = [unistd::dup2_stdin, unistd::dup2_stdout, unistd::dup2_stderr];
    replace
        .into_iter()
        .zip(streams)
        .try_for_each(|(replace, stream)| stream.map_or(Ok(()), replace))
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

/// The monitor holds nothing of the supervisor's, so that pipes and the pty close when it dies.
fn close_all_but(mut spared: [Option<RawFd>; 2]) {
    spared.sort();
    let mut first = 0;
    for descriptor in spared.into_iter().flatten().chain([RawFd::MAX]) {
        if first < descriptor {
            let _ = os::close_between(first, descriptor - 1);
        }
        first = descriptor.saturating_add(1);
    }
}
