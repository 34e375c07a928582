//! Where a program asks to be connected.

use std::net::SocketAddr;
use std::{fmt, io};

use zapbox_base::{Host, HostRule};

use crate::http::invalid;

/// Whatever names the destination further on is written from this, never from the program's text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads `host:port` or `[address]:port`.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> io::Result<Target> {
        if authority.matches(':').count() > 1 && !authority.starts_with('[') {
            return Err(invalid("brackets go around an IPv6 address"));
        }
        let (host, port) = Host::with_port(authority).map_err(invalid)?;
        let port = port
            .or(usual_port)
            .ok_or_else(|| invalid("the port is missing"))?;
        Ok(Target { host, port })
    }

    /// As a URL and the `Host` header have it.
    pub fn authority(&self, usual_port: u16) -> String {
        match self.port == usual_port {
            true => self.host.to_string(),
            false => self.to_string(),
        }
    }

    pub fn rule(&self) -> HostRule {
        HostRule::exactly(&self.host, self.port)
    }

    pub fn is_among(&self, rules: &[HostRule]) -> bool {
        rules.iter().any(|rule| rule.covers(&self.host, self.port))
    }
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Target {
        let (host, port) = (address.ip().into(), address.port());
        Target { host, port }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}
