//! The session's proxy: plain HTTP, CONNECT and SOCKS5 on one loopback port.
//!
//! It decides nothing. It reads one target from each connection, and dials what [`NetworkGuard::route`]
//! returns for it. Where that host has a role, it hands the connection to [`intercept`].

mod dial;
mod headers;
pub(super) mod onward;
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

use super::intercept::{self, Admitted};
use super::{NetworkGuard, Route, Target};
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
        guard.read_logins();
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

/// How a client has said where it wants to go.
#[derive(Clone, Copy, PartialEq)]
enum Greeting {
    Http,
    Socks,
    /// It has dialled this address, and the broker has led it here.
    None(SocketAddr),
}

fn serve(guard: &'static NetworkGuard, client: TcpStream, from: SocketAddr) -> io::Result<()> {
    let (actor, dialled) = guard.client_at(from)?.unzip();
    let mut reader = Peer::reader(&client, HEAD_TIMEOUT);
    let greeting = match dialled.flatten() {
        Some(address) => Greeting::None(address),
        None => match reader.fill_buf()?.first() {
            Some(&socks::VERSION) => Greeting::Socks,
            Some(_) => Greeting::Http,
            None => return Ok(()),
        },
    };
    let refuse = |(status, words): Failure| match greeting {
        Greeting::Socks => turn_away(&client, &socks::reply(status)),
        _ => turn_away(&client, &plain::failure(status, &words)),
    };
    let (target, plain, route) = match admit(guard, actor.as_ref(), greeting, &mut reader) {
        Ok(admitted) => admitted,
        Err(failure) => return refuse(failure),
    };
    let role = guard.role(actor.as_ref(), &target);
    if role.is_none() {
        guard.note_unread_connection(actor.as_ref());
    }
    let read = role.map(|role| Admitted {
        guard,
        actor,
        target: target.clone(),
        route: route.clone(),
        role,
        is_proxied: plain.is_some(),
    });
    let read = read.filter(|it| !it.has_tunnel() && !guard.is_sessions_own(&route));
    let server = match plain.as_ref().filter(|_| read.is_none()) {
        Some(plain) => onward::request(&route, &target, plain),
        None => onward::connect(&route, &target, plain.is_some()),
    };
    let server = match server {
        Ok(server) => server,
        Err(cause) => return refuse((502, format!("zapbox: cannot reach {target}: {cause}"))),
    };
    match greeting {
        Greeting::Socks => (&client).write_all(&socks::reply(200))?,
        Greeting::Http if plain.is_none() => (&client).write_all(CONNECTED.as_bytes())?,
        _ => {}
    }
    if let Some(admitted) = read {
        let head = plain.map(|it| it.request.into_text()).unwrap_or_default();
        let taken = [&head, reader.buffer()].concat();
        return intercept::serve(admitted, taken, client, server);
    }
    let server = Peer::reader(&server, HEAD_TIMEOUT);
    match plain {
        Some(plain) => plain::exchange(reader, server, plain),
        None => relay::both_ways(reader, server, relay::to_end, relay::to_end),
    }
    Ok(())
}

/// Reads the request, and has its target judged.
fn admit(
    guard: &NetworkGuard,
    actor: Option<&Actor>,
    greeting: Greeting,
    client: &mut Reader,
) -> Result<(Target, Option<Plain>, Route), Failure> {
    let stream = client.get_ref().stream;
    let request = match greeting {
        Greeting::None(address) => return Ok((address.into(), None, Route::Direct(vec![address]))),
        Greeting::Socks => socks::read_request(client, stream, actor.is_none()),
        Greeting::Http => ProxyRequest::read(client),
    };
    let malformed = |cause| format!("zapbox: the proxy cannot use this request: {cause}");
    let request = request.map_err(|cause| (400, malformed(cause)))?;
    let login = guard.setup.pass.as_ref().zip(request.password);
    if actor.is_none() && !login.is_some_and(|(pass, shown)| pass.is(&shown)) {
        return Err((407, STRANGER.to_owned()));
    }
    let route = (guard.route(actor, &request.target)).map_err(|words| (403, words))?;
    Ok((request.target, request.plain, route))
}

/// Closing with bytes unread would reset the connection, and the program might miss the answer.
fn turn_away(mut client: &TcpStream, answer: &[u8]) -> io::Result<()> {
    client.write_all(answer)?;
    client.shutdown(Shutdown::Write)?;
    let (most, timeout) = LEFTOVERS;
    let mut leftovers = Peer::reader(client, timeout).take(most);
    io::copy(&mut leftovers, &mut io::sink()).map(drop)
}
