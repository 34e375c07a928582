//! Starts a session, from the thread that will run its notification loop.
//!
//! With a broker that thread confines itself first. A thread can read a process's memory only
//! from the same Landlock domain or an outer one, so the agent has to start inside the broker's.

use std::io::{IoSliceMut, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;

use landlock::RulesetCreated;
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::sys::stat::fstat;
use nix::unistd::Pid;

use crate::files::FileGate;
use crate::linux::confine;
use crate::linux::exec::Execs;
use crate::linux::files::{Areas, Broker};
use crate::linux::handlers::Handlers;
use crate::linux::listener::Listener;
use crate::linux::ptys::Ptys;
use crate::linux::sockets::{LocalSockets, SessionPeers, Sockets};
use crate::linux::threads::Threads;
use crate::os::adopt_orphans;
use crate::sockets::{NetGate, Network, Peers};
use crate::{Boundary, Error, ExecGate, Kernel, Launch, Monitor, Protection, children, step};

/// An agent that is confined, or getting there, and has run nothing yet.
pub struct HeldAgent {
    monitor: Monitor,
    kernel: Kernel,
    areas: Option<Arc<Areas>>,
    ptys: Ptys,
    is_confined: bool,
    network: Network,
    opened_sockets: Vec<PathBuf>,
    write: Vec<PathBuf>,
    peers: Arc<SessionPeers>,
    handlers: mpsc::Sender<Handlers>,
}

/// Call this before the process has a second thread: the children go on running Rust code.
pub fn spawn(launch: Launch) -> Result<HeldAgent, Error> {
    let kernel = launch.kernel;
    let is_confined = launch.boundary.is_some();
    if is_confined && !kernel.has_landlock() {
        return Err(Error::NoLandlock);
    }
    // For the case that the monitor is killed.
    adopt_orphans()?;
    let areas = launch
        .boundary
        .as_ref()
        .and_then(|boundary| Some(Arc::new(Areas::new(boundary, boundary.brokering.as_ref()?))));
    let ptys = Ptys::new(
        launch
            .pty
            .as_ref()
            .and_then(|pty| fstat(&pty.follower).ok()),
    );
    let reach = |it: &Boundary| (it.network.clone(), it.sockets.clone(), it.write.clone());
    let (network, opened_sockets, write) = launch.boundary.as_ref().map(reach).unwrap_or_default();
    let (built, rules) = mpsc::channel();
    let (forked, monitor) = mpsc::channel();
    let (handlers, released) = mpsc::channel();
    let launch = Arc::new(launch);
    let shared = launch.clone();
    let start_and_serve = move || match start_tree(shared, &rules) {
        Ok((pid, channel, start)) => {
            let _ = forked.send(Ok((pid, channel)));
            serve(start, &released);
        }
        Err(error) => drop(forked.send(Err(error))),
    };
    thread::Builder::new()
        .spawn(start_and_serve)
        .map_err(step("start the notification loop"))?;
    // While that thread confines itself. A forked child would first have to fault this code in again.
    let rules = confine::rules(&launch)?;
    drop(launch);
    let _ = built.send(rules);
    let (pid, channel) = monitor
        .recv()
        .map_err(|_| step("start the monitor")(Errno::ECHILD))??;
    // After the fork, so that the agent keeps the user's own limit. Each of its sockets takes one of ours.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    Ok(HeldAgent {
        is_confined,
        network,
        opened_sockets,
        write,
        peers: Arc::default(),
        monitor: Monitor {
            pid,
            channel,
            holds_writes: None,
        },
        kernel,
        areas,
        ptys,
        handlers,
    })
}

impl HeldAgent {
    pub fn monitor_pid(&self) -> u32 {
        self.monitor.pid()
    }

    /// `None` without the broker.
    pub fn areas(&self) -> Option<Arc<Areas>> {
        self.areas.clone()
    }

    /// `None` when connections do not pass the supervisor, so that nobody can be known.
    pub fn peers(&self) -> Option<Arc<dyn Peers>> {
        (self.kernel.listener && self.is_confined && !self.network.open)
            .then(|| self.peers.clone() as _)
    }

    /// Lets the agent start. One that could not be confined has said why and exited, which the
    /// monitor reports like any other end.
    pub fn release(
        mut self,
        execs: Arc<dyn ExecGate>,
        files: Option<Arc<dyn FileGate>>,
        network: Arc<dyn NetGate>,
    ) -> Result<Monitor, Error> {
        if self.areas.is_some() && files.is_none() {
            return Err(step("broker files with no guard for them")(
                nix::errno::Errno::EINVAL,
            ));
        }
        let threads = Arc::new(Threads::start().map_err(step("start a thread"))?);
        let ptys = Arc::new(self.ptys);
        let truncation = self.kernel.gives(Protection::Truncate);
        let (areas, write) = (self.areas.clone(), self.write);
        let may_bind = move |path: &Path| match &areas {
            Some(areas) => areas.may_make(path),
            None => write.iter().any(|root| path.starts_with(root)),
        };
        let broker = self.areas.zip(files).map(|(areas, files)| {
            Arc::new(Broker::new(
                files,
                areas,
                ptys.clone(),
                threads.clone(),
                self.monitor.pid(),
                truncation,
            ))
        });
        if let Some(broker) = broker.clone() {
            self.monitor.holds_writes = Some(Box::new(move || !broker.is_settled()));
        }
        let sockets = Arc::new(Sockets {
            gate: network,
            network: self.network,
            kernel: self.kernel,
            peers: self.peers,
            threads: threads.clone(),
            monitor: self.monitor.pid(),
            copies: Default::default(),
            local: LocalSockets::new(self.opened_sockets, Box::new(may_bind)),
        });
        let _ = self.handlers.send(Handlers {
            sockets,
            execs: Execs::new(execs, threads.clone()),
            ptys,
            broker,
            threads,
        });
        Ok(self.monitor)
    }
}

/// Returns the monitor's id, the channel to it, and the channel to the agent.
/// `rules` are the agent's, and whoever sends them has let go of `launch`.
fn start_tree(
    launch: Arc<Launch>,
    rules: &mpsc::Receiver<Option<RulesetCreated>>,
) -> Result<(Pid, UnixStream, UnixStream), Error> {
    // For good: no handler of the supervisor may run in a child, or interrupt a brokered call.
    SigSet::all()
        .thread_set_mask()
        .map_err(step("block signals"))?;
    if let Some(boundary) = &launch.boundary
        && let Some(brokering) = &boundary.brokering
    {
        confine::restrict(boundary.brokers_ruleset(
            brokering,
            launch.kernel,
            launch.pty.as_ref(),
            &launch.runtime,
        )?)?;
    }
    let (Ok(rules), Some(launch)) = (rules.recv(), Arc::into_inner(launch)) else {
        return Err(step("start the monitor")(Errno::ECANCELED));
    };
    children::start_tree(launch, |launch: &mut Launch, start: &UnixStream| {
        confine::confine(launch, rules, start)
    })
}

/// If anything fails here, `start` closes unanswered, and the agent exits without having run.
fn serve(mut start: UnixStream, released: &mpsc::Receiver<Handlers>) {
    if let (Ok(listener), Ok(handlers)) = (receive_listener(&start), released.recv())
        && start.write_all(&[0]).is_ok()
        && let Some(listener) = listener
    {
        handlers.serve(Listener::new(listener));
    }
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
