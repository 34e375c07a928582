//! Takes the session's connections to the supervisor, and hands each to its guard on a thread of
//! its own. The gate's socket takes questions only.

use std::io;
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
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

impl Listener {
    /// Serves for as long as the supervisor lives.
    pub fn serve(self) -> ! {
        let this = Arc::new(self);
        let spawn =
            |workers: &Workers, work: Box<dyn FnOnce(&Listener) -> io::Result<()> + Send>| {
                let this = Arc::clone(&this);
                workers.run(move || drop(work(&this)));
                Ok(())
            };
        let workers = &this.commands.workers;
        let mut ports: Vec<(_, Box<dyn Fn() -> io::Result<()>>)> = Vec::new();
        ports.push((
            this.socket.as_fd(),
            Box::new(|| {
                let (peer, _) = this.socket.accept()?;
                spawn(workers, Box::new(|this| this.answer(peer)))
            }),
        ));
        if let Some(proxy) = Proxy::of(&this.network) {
            ports.push((proxy.listener.as_fd(), Box::new(move || proxy.accept())));
        }
        if let Some(Relays { git, gh, .. }) = &this.relays {
            ports.push((
                git.as_fd(),
                Box::new(|| {
                    let (stream, _) = git.accept()?;
                    spawn(workers, Box::new(|this| this.credentials.relay_git(stream)))
                }),
            ));
            ports.push((
                gh.as_fd(),
                Box::new(|| {
                    let (stream, _) = gh.accept()?;
                    spawn(workers, Box::new(|this| this.credentials.relay_gh(stream)))
                }),
            ));
        }
        let mut watched =
            Vec::from_iter(ports.iter().map(|it| PollFd::new(it.0, PollFlags::POLLIN)));
        loop {
            if poll(&mut watched, PollTimeout::NONE).is_err() {
                continue;
            }
            for (port, (_, accept)) in watched.iter().zip(&ports) {
                if port.any() == Some(true) && accept().is_err() {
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
