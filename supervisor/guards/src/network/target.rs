//! Where a program asks to be connected.

use std::net::SocketAddr;
use std::{fmt, io};

use zapbox_base::Host;

use crate::http::invalid;

/// Whatever names the destination further on is written from this, never from the program's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads `host:port` or `[address]:port`.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> io::Result<Target> {
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => {
                let is_number = port.bytes().all(|byte| byte.is_ascii_digit());
                (host, port.parse().ok().filter(|_| is_number))
            }
            _ => (authority, usual_port),
        };
        let port = port.ok_or_else(|| invalid("the port is missing or is no number"))?;
        let host = match host.strip_prefix('[').and_then(|h| h.strip_suffix(']')) {
            Some(address) if address.contains(':') => address,
            None if !host.contains(':') => host,
            _ => return Err(invalid("brackets go around an IPv6 address, and only that")),
        };
        Target::new(host.as_bytes(), port)
    }

    pub fn new(host: &[u8], port: u16) -> io::Result<Target> {
        if port == 0 {
            return Err(invalid("there is no port 0"));
        }
        let host = Host::parse(host).map_err(invalid)?;
        Ok(Target { host, port })
    }

    /// As a URL and the `Host` header have it.
    pub fn authority(&self) -> String {
        let whole = self.to_string();
        whole.strip_suffix(":80").unwrap_or(&whole).to_owned()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.host {
            Host::Name(name) => write!(out, "{name}:{}", self.port),
            Host::Address(ip) => SocketAddr::new(*ip, self.port).fmt(out),
        }
    }
}
