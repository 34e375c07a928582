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
#[cfg(target_os = "linux")]
mod splice;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use socket2::SockRef;
use zapbox_sandbox::files::Actor;

use super::NetworkGuard;
use crate::workers::Workers;
use peer::{Peer, Reader};
use request::{Plain, ProxyRequest};

const MOST_CONNECTIONS: usize = 2048;
/// For a program to say where it wants to go.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a failed request is read and dropped, and for how long.
const LEFTOVERS: (u64, Duration) = (1024 * 1024, Duration::from_secs(1));

const CONNECTED: &str = "HTTP/1.1 200 Connection established\r\n\r\n";
const STRANGER: &str = "zapbox: this proxy needs the login that is in the session's HTTPS_PROXY";

pub(crate) struct Proxy {
    pub listener: &'static TcpListener,
    guard: &'static NetworkGuard,
    workers: Workers,
}

/// An HTTP status, and words for the program.
type Failure = (u16, String);

impl Proxy {
    /// `None` when the network is open.
    pub fn of(guard: &'static NetworkGuard) -> Option<Proxy> {
        let listener = guard.setup.proxy.as_ref()?;
        // Past a short queue, each connection of a burst would wait a second to be tried again.
        let _ = SockRef::from(listener).listen(i32::MAX);
        let workers = Workers::new(MOST_CONNECTIONS);
        Some(Proxy {
            listener,
            guard,
            workers,
        })
    }

    /// Takes a connection that is waiting and gives it a thread, so that it holds up no other.
    pub fn accept(&self) -> io::Result<()> {
        let (guard, (mut client, from)) = (self.guard, self.listener.accept()?);
        if self.workers.is_full() {
            let words = format!("zapbox: {MOST_CONNECTIONS} connections are open; close some");
            return client.write_all(&plain::failure(503, &words));
        }
        self.workers.run(move || drop(serve(guard, client, from)));
        Ok(())
    }
}

fn serve(guard: &NetworkGuard, client: TcpStream, from: SocketAddr) -> io::Result<()> {
    let actor = guard.who_connected(from)?;
    let mut reader = Peer::reader(&client, HEAD_TIMEOUT);
    let is_socks = match reader.fill_buf()?.first() {
        Some(first) => *first == socks::VERSION,
        None => return Ok(()),
    };
    let (server, plain) = match open(guard, actor.as_ref(), is_socks, &mut reader) {
        Ok(opened) => opened,
        Err((status, _)) if is_socks => return turn_away(&client, &socks::reply(status)),
        Err((status, words)) => return turn_away(&client, &plain::failure(status, &words)),
    };
    let server = Peer::reader(&server, HEAD_TIMEOUT);
    match plain {
        Some(plain) => {
            plain::exchange(reader, server, plain);
            return Ok(());
        }
        None if is_socks => (&client).write_all(&socks::reply(200))?,
        None => (&client).write_all(CONNECTED.as_bytes())?,
    }
    relay::both_ways(reader, server, relay::to_end, relay::to_end);
    Ok(())
}

/// Reads the request, has its target judged, and connects.
fn open(
    guard: &NetworkGuard,
    actor: Option<&Actor>,
    is_socks: bool,
    client: &mut Reader,
) -> Result<(TcpStream, Option<Plain>), Failure> {
    let stream = client.get_ref().stream;
    let request = match is_socks {
        true => socks::read_request(client, stream, actor.is_none()),
        false => ProxyRequest::read(client),
    };
    let malformed = |cause| format!("zapbox: the proxy cannot use this request: {cause}");
    let request = request.map_err(|cause| (400, malformed(cause)))?;
    let login = guard.setup.pass.as_ref().zip(request.password);
    if actor.is_none() && !login.is_some_and(|(pass, shown)| pass.is(&shown)) {
        return Err((407, STRANGER.to_owned()));
    }
    let target = &request.target;
    let route = guard.route(actor, target).map_err(|words| (403, words))?;
    let server = match &request.plain {
        Some(plain) => onward::request(&route, target, plain),
        None => onward::tunnel(&route, target),
    };
    let server =
        server.map_err(|cause| (502, format!("zapbox: cannot reach {target}: {cause}")))?;
    Ok((server, request.plain))
}

/// Closing with bytes unread would reset the connection, and the program might miss the answer.
fn turn_away(mut client: &TcpStream, answer: &[u8]) -> io::Result<()> {
    client.write_all(answer)?;
    client.shutdown(Shutdown::Write)?;
    let (most, timeout) = LEFTOVERS;
    let mut leftovers = Peer::reader(client, timeout).take(most);
    io::copy(&mut leftovers, &mut io::sink()).map(drop)
}
