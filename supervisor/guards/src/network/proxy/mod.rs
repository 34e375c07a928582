//! The session's proxy: plain HTTP, CONNECT and SOCKS5 on one loopback port.
//!
//! It decides nothing. It reads one target from each connection, and dials what [`NetworkGuard::route`]
//! returns for it.

mod dial;
mod headers;
mod onward;
mod peer;
mod plain;
mod relay;
mod request;
mod socks;

mod target;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

#[cfg(target_os = "linux")]
use nix::sys::socket::{Backlog, listen};
use zapbox_sandbox::files::Actor;

use super::NetworkGuard;
use peer::{Peer, Reader};
use request::{Plain, ProxyRequest};
use target::Target;

const MOST_CONNECTIONS: usize = 2048;
/// For a program to say where it wants to go.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a failed request is read and dropped, and for how long.
const LEFTOVERS: (u64, Duration) = (1024 * 1024, Duration::from_secs(1));

const STRANGER: &str = "zapbox: this proxy needs the login that is in the session's HTTPS_PROXY";

pub(crate) struct Proxy<'a> {
    pub listener: &'a TcpListener,
    guard: &'a Arc<NetworkGuard>,
    /// Each connection holds a clone.
    open: Arc<()>,
}

#[derive(Clone, Copy)]
enum Protocol {
    Http,
    Socks,
}

/// Each has words for the program.
enum Failure {
    Malformed(String),
    /// It has not shown the session's pass.
    Stranger,
    Refused(String),
    Unreachable(String),
}

impl Proxy<'_> {
    /// `None` when the network is open.
    pub fn of(guard: &Arc<NetworkGuard>) -> Option<Proxy<'_>> {
        let listener = guard.setup.proxy.as_ref()?;
        // Past a short queue, each connection of a burst would wait a second to be tried again.
        // macOS allows no more than the standard library has asked for.
        #[cfg(target_os = "linux")]
        let _ = listen(listener, Backlog::MAXALLOWABLE);
        let open = Arc::default();
        Some(Proxy {
            listener,
            guard,
            open,
        })
    }

    /// Takes a connection that is waiting and gives it a thread, so that it holds up no other.
    pub fn accept(&self) -> io::Result<()> {
        let (mut client, from) = self.listener.accept()?;
        if Arc::strong_count(&self.open) > MOST_CONNECTIONS {
            let words = format!("zapbox: {MOST_CONNECTIONS} connections are open; close some");
            return client.write_all(&plain::failure(503, &words));
        }
        let (guard, slot) = (Arc::clone(self.guard), Arc::clone(&self.open));
        let serving = thread::Builder::new().spawn(move || {
            serve(&guard, &client, from);
            drop(slot);
        });
        serving.map(drop)
    }
}

fn serve(guard: &NetworkGuard, client: &TcpStream, from: SocketAddr) {
    // Any program on this machine can reach the port, and none may use the session's permissions.
    let actor = match &guard.setup.peers {
        Some(peers) => match peers.who_connected(from) {
            None => return,
            actor => actor,
        },
        None => None,
    };
    let mut reader = Peer::reader(client, HEAD_TIMEOUT);
    let protocol = match reader.fill_buf() {
        Ok([socks::VERSION, ..]) => Protocol::Socks,
        Ok([_, ..]) => Protocol::Http,
        Ok([]) | Err(_) => return,
    };
    match open(guard, actor.as_ref(), protocol, &mut reader) {
        Ok((server, plain)) => carry(protocol, reader, &server, plain),
        Err(failure) => drop(turn_away(client, &protocol.failure(failure))),
    }
}

/// Reads the request, has its target judged, and connects.
fn open(
    guard: &NetworkGuard,
    actor: Option<&Actor>,
    protocol: Protocol,
    client: &mut Reader,
) -> Result<(TcpStream, Option<Plain>), Failure> {
    let ProxyRequest {
        target,
        plain,
        password,
    } = protocol
        .read_request(client, actor.is_none())
        .map_err(|cause| {
            Failure::Malformed(format!(
                "zapbox: the proxy cannot use this request: {cause}"
            ))
        })?;
    let pass = guard.setup.pass.as_ref();
    if actor.is_none()
        && !pass
            .zip(password)
            .is_some_and(|(pass, shown)| pass.is(&shown))
    {
        return Err(Failure::Stranger);
    }
    let Target { host, port } = &target;
    let route = guard.route(actor, host, *port).map_err(Failure::Refused)?;
    let server = match &plain {
        Some(plain) => onward::request(&route, &target, plain),
        None => onward::tunnel(&route, &target),
    };
    let server = server
        .map_err(|cause| Failure::Unreachable(format!("zapbox: cannot reach {target}: {cause}")))?;
    Ok((server, plain))
}

fn carry(protocol: Protocol, client: Reader, server: &TcpStream, plain: Option<Plain>) {
    let (mut near, server) = (client.get_ref().stream, Peer::reader(server, HEAD_TIMEOUT));
    match plain {
        Some(plain) => plain::exchange(client, server, plain),
        None if near.write_all(&protocol.connected()).is_ok() => {
            relay::both_ways(client, server, relay::to_end, relay::to_end)
        }
        None => {}
    }
}

/// Closing with bytes unread would reset the connection, and the program might miss the answer.
fn turn_away(mut client: &TcpStream, answer: &[u8]) -> io::Result<u64> {
    client.write_all(answer)?;
    client.shutdown(Shutdown::Write)?;
    let (most, timeout) = LEFTOVERS;
    io::copy(
        &mut Peer::reader(client, timeout).take(most),
        &mut io::sink(),
    )
}

impl Protocol {
    fn read_request(self, client: &mut Reader, needs_login: bool) -> io::Result<ProxyRequest> {
        let stream = client.get_ref().stream;
        match self {
            Protocol::Http => ProxyRequest::read(client),
            Protocol::Socks => socks::read_request(client, stream, needs_login),
        }
    }

    fn connected(self) -> Vec<u8> {
        match self {
            Protocol::Http => b"HTTP/1.1 200 Connection established\r\n\r\n".into(),
            Protocol::Socks => socks::Reply::Connected.bytes(),
        }
    }

    fn failure(self, failure: Failure) -> Vec<u8> {
        let (status, reply, words) = match failure {
            Failure::Malformed(words) => (400, socks::Reply::Failed, words),
            Failure::Stranger => (407, socks::Reply::NotAllowed, STRANGER.to_owned()),
            Failure::Refused(words) => (403, socks::Reply::NotAllowed, words),
            Failure::Unreachable(words) => (502, socks::Reply::Unreachable, words),
        };
        match self {
            Protocol::Http => plain::failure(status, &words),
            Protocol::Socks => reply.bytes(),
        }
    }
}
