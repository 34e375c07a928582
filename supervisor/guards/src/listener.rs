//! Takes the session's connections to the supervisor, and hands each to its guard on a thread of
//! its own. The gate's socket takes questions only.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Weak};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_base::Host;
use zapbox_policy::{Command, Script};
use zapbox_shim::wire::{GateRequest, Message, Reply};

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

/// A listening socket, and what takes one connection from it.
type Port<'a> = (BorrowedFd<'a>, Box<dyn FnMut() -> io::Result<()> + 'a>);

impl Listener {
    /// Serves for as long as the supervisor lives.
    pub fn serve(self) -> ! {
        let this: &'static Listener = Box::leak(Box::new(self));
        let mut ports: Vec<Port> = vec![(this.socket.as_fd(), Box::new(|| this.accept_shim()))];
        if let Some(proxy) = Proxy::of(&this.network) {
            ports.push((proxy.listener.as_fd(), Box::new(move || proxy.accept())));
        }
        if let Some(Relays { git, gh, .. }) = &this.relays {
            let ([for_git, for_gh], mut unheard) = ([MOST_RELAYED; 2].map(Workers::new), vec![]);
            let accept_git = move || {
                let (stream, _) = git.accept()?;
                let copy = note_unheard(&mut unheard, stream.try_clone()?);
                for_git.run(|| drop(this.credentials.relay_git(stream, copy)));
                Ok(())
            };
            let accept_gh = move || {
                let (stream, _) = gh.accept()?;
                for_gh.run(|| drop(this.credentials.relay_gh(stream)));
                Ok(())
            };
            ports.push((git.as_fd(), Box::new(accept_git)));
            ports.push((gh.as_fd(), Box::new(accept_gh)));
        }
        let readable = |(socket, _): &Port<'static>| PollFd::new(*socket, PollFlags::POLLIN);
        let mut watched = Vec::from_iter(ports.iter().map(readable));
        loop {
            if poll(&mut watched, PollTimeout::NONE).is_err() {
                continue;
            }
            for ((_, accept), socket) in ports.iter_mut().zip(&watched) {
                if socket.any() == Some(true) && accept().is_err() {
                    std::thread::sleep(PAUSE_AFTER_FAULT);
                }
            }
        }
    }

    fn accept_shim(&'static self) -> io::Result<()> {
        let (shim, _) = self.socket.accept()?;
        (self.commands.workers).run(|| drop(self.answer(ShimClient(shim))));
        Ok(())
    }

    fn answer(&self, shim: ShimClient) -> io::Result<()> {
        shim.0.set_read_timeout(Some(LONGEST_SILENCE))?;
        shim.0.set_write_timeout(Some(LONGEST_SILENCE))?;
        let (caller, commands) = (zapbox_sandbox::peer_of(&shim.0)?, &self.commands);
        let admitted = match GateRequest::receive(&shim.0)? {
            GateRequest::Command { argv, cwd, env } => {
                let command = Command {
                    argv,
                    cwd: cwd.into(),
                    env,
                    aliases: Vec::new(),
                };
                commands.admits_from_shim(command, caller, &shim)?
            }
            GateRequest::Script {
                text,
                cwd,
                env,
                ask,
            } => {
                let (cwd, stage) = (cwd.into(), Stage::of_hook(ask));
                commands.admits_script(&Script { text, cwd, env }, stage, caller, &shim)
            }
            GateRequest::Tool {
                name,
                kind,
                subjects,
                input,
                cwd,
                ask,
            } => {
                let call = commands::tool_call(name, &kind, subjects, cwd.into());
                commands.admits_tool(&call, &input, Stage::of_hook(ask), caller, &shim)
            }
            // The prompt goes on whatever happens here.
            GateRequest::Turn(prompt) => {
                if let Some(files) = &self.turns {
                    files.note_turn(&prompt);
                }
                true
            }
            GateRequest::Borrow(loan) => return self.credentials.lend(&loan, caller, &shim),
            GateRequest::Found(_) => false,
        };
        shim.send(if admitted { Reply::Run } else { Reply::Refuse })
    }
}

/// The connection counts as unheard for as long as the result lives.
fn note_unheard(unheard: &mut Vec<Weak<TcpStream>>, stream: TcpStream) -> Arc<TcpStream> {
    let stream = Arc::new(stream);
    unheard.retain(|it| it.strong_count() > 0);
    unheard.push(Arc::downgrade(&stream));
    if unheard.len() > MOST_UNHEARD
        && let Some(oldest) = unheard.remove(0).upgrade()
    {
        let _ = oldest.shutdown(Shutdown::Read);
    }
    stream
}
