//! Commands that arrive from the shim, over the gate's socket. The socket takes questions only.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use zapbox_policy::Command;
use zapbox_shim::wire::{Reply, Request};
use zapbox_store::Bell;

use crate::{Asker, Gate};

/// A client that stalls in the middle of a frame is dropped, which the shim takes as a refusal.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Git follows longer chains of aliases; the exec gate sees where they end.
const MOST_ALIASES: usize = 16;
/// Keeps a lasting fault, such as a full descriptor table, from spinning the loop.
const PAUSE_AFTER_FAULT: Duration = Duration::from_millis(10);

/// Serves the socket and the bell for as long as the supervisor lives.
pub(crate) fn serve(gate: &Gate, socket: &UnixListener, bell: &Bell) -> ! {
    loop {
        let mut watched =
            [socket.as_fd(), bell.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut watched, PollTimeout::NONE);
        let [called, rung] = watched.map(|fd| fd.any() == Some(true));
        if rung {
            bell.silence();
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

fn converse(gate: &Gate, mut shim: UnixStream) -> io::Result<()> {
    shim.set_read_timeout(Some(LONGEST_SILENCE))?;
    shim.set_write_timeout(Some(LONGEST_SILENCE))?;
    let caller = zapbox_sandbox::peer_of(&shim)?;
    let Request::Command { argv, cwd, env } = Request::receive(&mut shim)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut command = Command {
        argv,
        cwd,
        env,
        aliases: Vec::new(),
    };
    while let Some((alias, args)) = command
        .alias_lookup()
        .filter(|_| command.aliases.len() < MOST_ALIASES)
    {
        Reply::LookUp(args).send(&mut shim)?;
        let Request::Found(value) = Request::receive(&mut shim)? else {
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
    let reply = if gate.admits(&command, &command.argv, caller, &shim) {
        Reply::Run
    } else {
        Reply::Refuse
    };
    reply.send(&mut shim)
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
