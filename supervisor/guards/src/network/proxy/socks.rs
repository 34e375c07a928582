//! SOCKS5 (RFC 1928), as a server to the session and as a client of an upstream proxy.

use std::io::{self, Read, Write};
use std::net::IpAddr;

use zapbox_base::Host;

use super::request::ProxyRequest;
use crate::http::invalid;
use crate::network::Target;

pub const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const PASSWORD: u8 = 2;
const NO_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// The reply that stands for an HTTP status.
pub fn reply(status: u16) -> Vec<u8> {
    let code = match status {
        200 => 0,       // connected
        403 | 407 => 2, // not allowed
        502 => 4,       // unreachable
        _ => 1,         // failed
    };
    vec![VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]
}

/// Greets a client and reads its request. Any login gets this far: the caller judges it.
pub fn read_request(
    from: &mut impl Read,
    mut to: impl Write,
    needs_login: bool,
) -> io::Result<ProxyRequest> {
    let method = if needs_login { PASSWORD } else { NO_LOGIN };
    let [_version] = bytes(from)?;
    if !counted(from)?.contains(&method) {
        to.write_all(&[VERSION, NO_METHOD])?;
        return Err(invalid("it offers no way to log in that this proxy takes"));
    }
    to.write_all(&[VERSION, method])?;
    let password = needs_login.then(|| read_password(from, to)).transpose()?;
    let target = match read_message(from)? {
        (CONNECT, _, 0) => return Err(invalid("there is no port 0")),
        (CONNECT, host, port) => Target {
            host: Host::parse(&host).map_err(invalid)?,
            port,
        },
        _ => return Err(invalid("of SOCKS5's commands, only CONNECT is served")),
    };
    Ok(ProxyRequest {
        target,
        plain: None,
        password,
    })
}

/// RFC 1929.
fn read_password(from: &mut impl Read, mut to: impl Write) -> io::Result<Vec<u8>> {
    let ([version], _user, password) = (bytes(from)?, counted(from)?, counted(from)?);
    to.write_all(&[version, 0]).map(|()| password)
}

/// Has an upstream proxy connect us to the target.
pub fn connect(
    from: &mut impl Read,
    mut to: impl Write,
    target: &Target,
    login: Option<&(String, String)>,
) -> io::Result<()> {
    to.write_all(match login {
        Some(_) => &[VERSION, 2, NO_LOGIN, PASSWORD],
        None => &[VERSION, 1, NO_LOGIN],
    })?;
    match (bytes(from)?, login) {
        ([VERSION, NO_LOGIN], _) => {}
        ([VERSION, PASSWORD], Some((user, password))) => {
            to.write_all(&[vec![1], with_count(user)?, with_count(password)?].concat())?;
            if !matches!(bytes(from)?, [_, 0]) {
                return Err(invalid("it refused the login"));
            }
        }
        _ => return Err(invalid("it needs a login, or does not speak SOCKS5")),
    }
    let (kind, host) = match &target.host {
        Host::Name(name) => (NAME, with_count(name)?),
        Host::Address(IpAddr::V4(ip)) => (IPV4, ip.octets().into()),
        Host::Address(IpAddr::V6(ip)) => (IPV6, ip.octets().into()),
    };
    let port = target.port.to_be_bytes();
    to.write_all(&[&[VERSION, CONNECT, 0, kind], &host[..], &port].concat())?;
    match read_message(from)? {
        (0, ..) => Ok(()),
        (code, ..) => Err(invalid(format!("it answered with SOCKS5 error {code}"))),
    }
}

/// Requests and replies have one shape: a code, a host (given here as text) and a port.
fn read_message(from: &mut impl Read) -> io::Result<(u8, Vec<u8>, u16)> {
    let [VERSION, code, _, kind] = bytes(from)? else {
        return Err(invalid("this is not SOCKS5"));
    };
    let host = match kind {
        IPV4 => IpAddr::from(bytes::<4>(from)?).to_string().into(),
        IPV6 => IpAddr::from(bytes::<16>(from)?).to_string().into(),
        NAME => counted(from)?,
        _ => return Err(invalid("SOCKS5 has no such kind of address")),
    };
    Ok((code, host, u16::from_be_bytes(bytes(from)?)))
}

fn bytes<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn counted(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let [count] = bytes(from)?;
    let mut bytes = vec![0; count.into()];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn with_count(text: &str) -> io::Result<Vec<u8>> {
    let count = u8::try_from(text.len())
        .map_err(|_| invalid("SOCKS5 takes no name or password over 255 bytes"))?;
    Ok([&[count], text.as_bytes()].concat())
}
