//! What arrives from the shim and from hooks, over the gate's socket. The socket takes questions only.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_policy::{Command, Script};
use zapbox_shim::wire::{Reply, Request};
use zapbox_store::Wakeup;

use crate::commands::{Layer, Reading};
use crate::network::proxy::Proxy;
use crate::{Asker, Gate, Stage, hook};

/// A client that stalls in the middle of a frame is dropped, which the shim takes as a refusal.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Git follows longer chains of aliases; the exec gate sees where they end.
const MOST_ALIASES: usize = 16;
/// Keeps a lasting fault, such as a full descriptor table, from spinning the loop.
pub(crate) const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(10);

/// Serves the socket, the bell and the proxy's port, and keeps the time limit, for as long as the
/// supervisor lives. It never touches the store, so no fault of the store's can hold these up.
pub(crate) fn serve(gate: &Gate, socket: &UnixListener, bell: &Wakeup) -> ! {
    let proxy = Proxy::of(gate);
    let mut watched: Vec<_> = [socket.as_fd(), bell.as_fd()]
        .into_iter()
        .chain(proxy.as_ref().map(|proxy| proxy.listener.as_fd()))
        .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
        .collect();
    loop {
        if poll(&mut watched, gate.enforce_time_limit()).is_err() {
            continue;
        }
        let [called, rung, dialled] =
            [0, 1, 2].map(|index| watched.get(index).and_then(PollFd::any) == Some(true));
        if dialled && proxy.as_ref().is_some_and(|proxy| proxy.accept().is_err()) {
            std::thread::sleep(PAUSE_AFTER_FAULT);
        }
        if rung {
            if bell.drain() {
                gate.0.desk.stop();
            }
            gate.0.desk.hear_bell();
        }
        if called {
            match socket.accept() {
                Ok((shim, _)) => gate.in_thread(move |gate| drop(converse(gate, shim))),
                Err(_) => std::thread::sleep(PAUSE_AFTER_FAULT),
            }
        }
    }
}

fn converse(gate: &Gate, mut peer: UnixStream) -> io::Result<()> {
    peer.set_read_timeout(Some(LONGEST_SILENCE))?;
    peer.set_write_timeout(Some(LONGEST_SILENCE))?;
    let caller = zapbox_sandbox::peer_of(&peer)?;
    let admitted = match Request::receive(&mut peer)? {
        Request::Command { argv, cwd, env } => {
            let command = with_aliases(
                Command {
                    argv,
                    cwd,
                    env,
                    aliases: Vec::new(),
                },
                &mut peer,
            )?;
            gate.admits(
                &[Reading {
                    shown: command.argv.clone(),
                    command,
                }],
                Layer::Shim,
                caller,
                &peer,
            )
        }
        Request::Script {
            text,
            cwd,
            env,
            ask,
        } => gate.admits_script(
            &Script {
                text: text.to_string_lossy().into_owned(),
                cwd,
                env,
            },
            Stage::of_hook(ask),
            caller,
            &peer,
        ),
        Request::Tool {
            name,
            kind,
            subjects,
            input,
            cwd,
            ask,
        } => gate.admits_tool(
            &hook::tool_call(name, &kind, subjects, &cwd),
            &input,
            Stage::of_hook(ask),
            caller,
            &peer,
        ),
        Request::Turn(prompt) => gate.hear_of_turn(&prompt.to_string_lossy()),
        Request::Borrow(loan) => return gate.lend(&loan, caller, &mut peer),
        Request::Found(_) => false,
    };
    if admitted { Reply::Run } else { Reply::Refuse }.send(&mut peer)
}

fn with_aliases(mut command: Command, shim: &mut UnixStream) -> io::Result<Command> {
    while let Some((alias, args)) = command
        .alias_lookup()
        .filter(|_| command.aliases.len() < MOST_ALIASES)
    {
        Reply::LookUp(args).send(shim)?;
        let Request::Found(value) = Request::receive(shim)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        command.aliases.push((
            alias,
            value
                .to_string_lossy()
                .trim_end_matches(['\n', '\0'])
                .to_owned(),
        ));
    }
    Ok(command)
}

impl Asker for UnixStream {
    /// The shim sends nothing while it waits, so a readable socket is a closed one.
    fn is_waiting(&self) -> bool {
        poll(
            &mut [PollFd::new(self.as_fd(), PollFlags::POLLIN)],
            PollTimeout::ZERO,
        ) != Ok(1)
    }

    fn tell(&self, line: &str) {
        let _ = Reply::Say(line.to_owned()).send(&mut &*self);
    }
}
