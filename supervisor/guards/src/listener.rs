//! Takes the session's connections to the supervisor, and hands each to its guard on a thread of
//! its own. The gate's socket takes questions only.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_base::Host;
use zapbox_policy::{Command, Script};
use zapbox_shim::wire::{GateRequest, Reply};

use crate::commands::{self, Stage};
use crate::network::proxy::Proxy;
use crate::shim_client::ShimClient;
use crate::workers::Workers;
use crate::{CommandGuard, CredentialGuard, FileGuard, NetworkGuard};

/// A client that stalls in the middle of a frame is dropped, which the shim takes as a refusal.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Keeps a lasting fault, such as a full descriptor table, from spinning the loop.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(10);

/// Connections to one relay at once. Each relay has its own, so none can use up the room of commands.
const MOST_RELAYED: usize = 512;
/// Any program on the machine can connect to the git relay and stay silent. Beyond this many such
/// connections the oldest is ended, which keeps room for git.
const MOST_UNHEARD: usize = 256;

pub struct Listener {
    /// The gate's socket, for shims and hooks.
    pub socket: UnixListener,
    /// `None` without the sandbox, and then no HTTPS login is lent.
    pub relays: Option<Relays>,
    pub commands: Arc<CommandGuard>,
    pub credentials: CredentialGuard,
    pub network: Arc<NetworkGuard>,
    /// Where the turns that a hook reports go. `None` without the file broker, and where the host of
    /// a conversation begins each turn itself.
    pub turns: Option<Arc<FileGuard>>,
}

/// Where the session reaches the relays for git and `gh`.
pub struct Relays {
    pub git: TcpListener,
    pub gh: UnixListener,
    /// The hosts that the owner's `gh` is logged in to.
    pub gh_logins: Vec<Host>,
}

#[derive(Clone, Copy)]
enum Port {
    Socket,
    Proxy,
    Git,
    Gh,
}

impl Listener {
    /// Serves for as long as the supervisor lives.
    pub fn serve(self) -> ! {
        let this = Arc::new(self);
        let (proxy, relays) = (Proxy::of(&this.network), this.relays.as_ref());
        let [for_git, for_gh] = [MOST_RELAYED; 2].map(Workers::new);
        let mut unheard: Vec<Weak<TcpStream>> = Vec::new();
        let mut accept = |port| {
            let served = Arc::clone(&this);
            match (port, &proxy, relays) {
                (Port::Proxy, Some(proxy), _) => proxy.accept()?,
                (Port::Git, _, Some(relays)) => {
                    let (stream, _) = relays.git.accept()?;
                    let copy = Arc::new(stream.try_clone()?);
                    unheard.retain(|it| it.strong_count() > 0);
                    unheard.push(Arc::downgrade(&copy));
                    if unheard.len() > MOST_UNHEARD
                        && let Some(oldest) = unheard.remove(0).upgrade()
                    {
                        let _ = oldest.shutdown(Shutdown::Read);
                    }
                    for_git.run(move || drop(served.credentials.relay_git(stream, copy)));
                }
                (Port::Gh, _, Some(relays)) => {
                    let (stream, _) = relays.gh.accept()?;
                    for_gh.run(move || drop(served.credentials.relay_gh(stream)));
                }
                _ => {
                    let (peer, _) = this.socket.accept()?;
                    (this.commands.workers).run(move || drop(served.answer(peer)));
                }
            }
            io::Result::Ok(())
        };
        let ports = [
            (Port::Socket, Some(this.socket.as_fd())),
            (Port::Proxy, proxy.as_ref().map(|it| it.listener.as_fd())),
            (Port::Git, relays.map(|it| it.git.as_fd())),
            (Port::Gh, relays.map(|it| it.gh.as_fd())),
        ];
        let (ports, mut watched): (Vec<_>, Vec<_>) = (ports.into_iter())
            .filter_map(|(port, fd)| Some((port, PollFd::new(fd?, PollFlags::POLLIN))))
            .unzip();
        loop {
            if poll(&mut watched, PollTimeout::NONE).is_err() {
                continue;
            }
            for (port, fd) in ports.iter().zip(&watched) {
                if fd.any() == Some(true) && accept(*port).is_err() {
                    std::thread::sleep(PAUSE_AFTER_FAULT);
                }
            }
        }
    }

    fn answer(&self, mut peer: UnixStream) -> io::Result<()> {
        peer.set_read_timeout(Some(LONGEST_SILENCE))?;
        peer.set_write_timeout(Some(LONGEST_SILENCE))?;
        let (caller, commands) = (zapbox_sandbox::peer_of(&peer)?, &self.commands);
        let request = GateRequest::receive(&mut peer)?;
        let asker = ShimClient(&peer);
        let admitted = match request {
            GateRequest::Command { argv, cwd, env } => {
                let aliases = Vec::new();
                commands.admits_from_shim(
                    Command {
                        argv,
                        cwd,
                        env,
                        aliases,
                    },
                    caller,
                    &asker,
                )?
            }
            GateRequest::Script {
                text,
                cwd,
                env,
                ask,
            } => {
                let text = text.to_string_lossy().into_owned();
                commands.admits_script(
                    &Script { text, cwd, env },
                    Stage::of_hook(ask),
                    caller,
                    &asker,
                )
            }
            GateRequest::Tool {
                name,
                kind,
                subjects,
                input,
                cwd,
                ask,
            } => {
                let call = commands::tool_call(name, &kind, subjects, &cwd);
                commands.admits_tool(&call, &input, Stage::of_hook(ask), caller, &asker)
            }
            // The prompt goes on whatever happens here.
            GateRequest::Turn(prompt) => {
                if let Some(files) = &self.turns {
                    files.note_turn(&prompt.to_string_lossy());
                }
                true
            }
            GateRequest::Borrow(loan) => return self.credentials.lend(&loan, caller, &mut peer),
            GateRequest::Found(_) => false,
        };
        if admitted { Reply::Run } else { Reply::Refuse }.send(&mut peer)
    }
}
