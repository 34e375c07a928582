//! Starts a session. The agent's process becomes `sandbox-exec`, which becomes the agent.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::ttyname;

use super::Areas;
use crate::children::start_tree;
use crate::files::FileGate;
use crate::seatbelt::{Profile, render};
use crate::sockets::{NetGate, Peers};
use crate::{Boundary, Error, ExecGate, Kernel, Launch, Monitor, step};

/// `OPEN_MAX`. Older systems refuse a higher limit, although the hard one is infinite.
const MOST_DESCRIPTORS: libc::rlim_t = 10240;

/// An agent that has run nothing yet.
pub struct HeldAgent {
    monitor: Monitor,
    start: UnixStream,
}

/// Call this before the process has a second thread: the children go on running Rust code.
pub fn spawn(launch: Launch) -> Result<HeldAgent, Error> {
    let profile = profile(&launch)?;
    // The profile takes hold in `sandbox-exec`, which runs nothing if it cannot apply it.
    let confine = |launch: &mut Launch, _: &UnixStream| {
        if let Some(profile) = profile {
            launch.command = profile.wrap(&launch.command);
        }
        Ok(())
    };
    let (pid, channel, start) = start_tree(launch, confine)?;
    // After the fork, so that the agent keeps the user's own limit, whose 256 are too few for a proxy.
    if let Ok((now, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let raised = most.min(MOST_DESCRIPTORS).max(now);
        let _ = setrlimit(Resource::RLIMIT_NOFILE, raised, most);
    }
    let monitor = Monitor {
        pid,
        channel,
        holds_writes: None,
    };
    Ok(HeldAgent { monitor, start })
}

impl HeldAgent {
    pub fn monitor_pid(&self) -> u32 {
        self.monitor.pid()
    }

    /// There is no file broker.
    pub fn areas(&self) -> Option<Arc<Areas>> {
        None
    }

    /// Connections do not pass the supervisor.
    pub fn peers(&self) -> Option<Arc<dyn Peers>> {
        None
    }

    /// Lets the agent start. Seatbelt cannot ask, so the gate is not consulted.
    pub fn release(
        mut self,
        _: Arc<dyn ExecGate>,
        _: Option<Arc<dyn FileGate>>,
        _: Arc<dyn NetGate>,
    ) -> Result<Monitor, Error> {
        let _ = self.start.write_all(&[0]);
        Ok(self.monitor)
    }
}

fn profile(launch: &Launch) -> Result<Option<Profile>, Error> {
    let pty = launch.pty.as_ref().map(|pty| ttyname(&pty.follower));
    let pty = pty.transpose().map_err(step("name the pty"))?;
    let render = |boundary| render(boundary, pty.as_deref());
    launch.boundary.as_ref().map(render).transpose()
}

/// Holds the programs that are started through it to a boundary.
pub struct Confined(Profile);

impl Confined {
    /// It keeps only the program, the arguments, the variables that are set, and the folder.
    pub fn command(&self, command: Command) -> Command {
        self.0.wrap(&command)
    }
}

/// Seatbelt cannot hold one thread, so only what goes through the result is confined.
pub fn confine_thread(boundary: &Boundary, _: Kernel) -> Result<Confined, Error> {
    render(boundary, None).map(Confined)
}
