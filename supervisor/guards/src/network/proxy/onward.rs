//! The connection from the proxy onward: to the server, or to the user's own proxy.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::dial::dial;
use super::peer::Peer;
use super::plain::read_response;
use super::request::Plain;
use super::socks;
use crate::http::invalid;
use crate::network::{Route, Target, Upstream, UpstreamKind};

/// For an upstream proxy to reach the server.
pub const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(60);

/// A stream whose other end is the target.
pub fn tunnel(route: &Route, target: &Target) -> io::Result<TcpStream> {
    match route {
        Route::Direct(addresses) => dial(addresses),
        Route::Upstream(upstream) => through(upstream, |mut stream| {
            // One byte at a time: what follows the proxy's answer is the server's.
            let mut from = Peer::reader(stream, UPSTREAM_TIMEOUT).into_inner();
            match upstream.kind {
                UpstreamKind::Socks5 => {
                    socks::connect(&mut from, stream, target, upstream.login.as_ref())?
                }
                UpstreamKind::Http => {
                    let login = login_header(upstream);
                    let head =
                        format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
                    stream.write_all(head.as_bytes())?;
                    match read_response(&mut BufReader::with_capacity(1, from.by_ref()))? {
                        (200..300, _) => {}
                        (status, _) => return Err(invalid(format!("it answered {status}"))),
                    }
                }
            }
            from.lift_deadline()
        }),
    }
}

/// The same, or with `is_plain` a stream to the [`forwarder`], if there is one.
pub fn connect(route: &Route, target: &Target, is_plain: bool) -> io::Result<TcpStream> {
    match forwarder(route).filter(|_| is_plain) {
        Some(upstream) => through(upstream, |_| Ok(())),
        None => tunnel(route, target),
    }
}

/// The upstream proxy that takes plain HTTP as it is. Many keep CONNECT for port 443.
pub fn forwarder(route: &Route) -> Option<&Upstream> {
    match route {
        Route::Upstream(upstream) if upstream.kind == UpstreamKind::Http => Some(upstream),
        _ => None,
    }
}

/// A stream on which the request's head has been sent.
pub(super) fn request(route: &Route, target: &Target, plain: &Plain) -> io::Result<TcpStream> {
    match forwarder(route) {
        // We cannot tell where an upgrade's bytes end, so they must reach nobody but the target.
        Some(upstream) if !plain.is_upgrade => {
            let origin = format!("http://{}", target.authority(80));
            let head = plain.head(&origin, &login_header(upstream));
            through(upstream, |mut stream| stream.write_all(&head))
        }
        _ => {
            let mut stream = tunnel(route, target)?;
            stream.write_all(&plain.head("", "")).map(|()| stream)
        }
    }
}

fn through(
    upstream: &Upstream,
    greet: impl FnOnce(&TcpStream) -> io::Result<()>,
) -> io::Result<TcpStream> {
    let address = &upstream.address;
    address
        .to_socket_addrs()
        .and_then(|found| dial(&found.collect::<Vec<_>>()))
        .and_then(|stream| greet(&stream).map(|()| stream))
        .map_err(|cause| io::Error::other(format!("the upstream proxy {address}: {cause}")))
}

pub fn login(upstream: &Upstream) -> Option<String> {
    let (user, password) = upstream.login.as_ref()?;
    Some(format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    ))
}

fn login_header(upstream: &Upstream) -> String {
    login(upstream).map_or(String::new(), |it| format!("Proxy-Authorization: {it}\r\n"))
}
