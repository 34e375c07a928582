//! The one place that reads a host. The value that is judged is the value that is dialled.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const LONGEST_NAME: usize = 253;
const LONGEST_LABEL: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// Lower case, with no trailing dot.
    Name(String),
    /// An IPv4 address in IPv6's form has become the IPv4 address.
    Address(IpAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("it has an empty name, or an empty part between dots")]
    Empty,
    #[error("it is longer than a host name can be")]
    TooLong,
    #[error("a host name has only ASCII letters, digits, `-`, `_` and dots")]
    Stray,
    #[error("an address is written as 192.0.2.1 or [2001:db8::1]")]
    Address,
    #[error("a port is a number from 1 to 65535")]
    Port,
    #[error("`*` stands only before a domain, as in *.example.com")]
    Wildcard,
    #[error("it is a URL; give only its host, as in example.com or example.com:8080")]
    Url,
}

impl Host {
    /// Reads a name or an address, with no port. An IPv6 address may stand in brackets.
    pub fn parse(text: &[u8]) -> Result<Host, HostError> {
        if text.len() > LONGEST_NAME + 1 {
            return Err(HostError::TooLong);
        }
        let text = str::from_utf8(text).map_err(|_| HostError::Stray)?;
        let bracketed = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        if let Ok(address) = bracketed.unwrap_or(text).parse::<Ipv6Addr>() {
            return Ok(IpAddr::from(address).into());
        }
        if bracketed.is_some() {
            return Err(HostError::Address);
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if name.len() > LONGEST_NAME {
            return Err(HostError::TooLong);
        }
        name.split('.').try_for_each(check_label)?;
        // Resolvers read 2130706433, 0x7f.1 and 127.1 as addresses, so none may pass for a name.
        if name.rsplit('.').next().is_some_and(is_number) {
            let address: Ipv4Addr = name.parse().map_err(|_| HostError::Address)?;
            return Ok(Host::Address(address.into()));
        }
        Ok(Host::Name(name))
    }

    /// Reads `HOST` or `HOST:PORT`. The colons of an IPv6 address begin no port.
    pub fn with_port(text: &str) -> Result<(Host, Option<u16>), HostError> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, digits)) if host.ends_with(']') || !host.contains(':') => {
                let port = digits.parse().ok().filter(|port| *port != 0);
                let port = port.filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()));
                (host, Some(port.ok_or(HostError::Port)?))
            }
            _ => (text, None),
        };
        Ok((Host::parse(host.as_bytes())?, port))
    }

    /// Whether this means the machine itself, whatever a resolver says.
    pub fn is_loopback(&self) -> bool {
        match self {
            Host::Name(name) => name == "localhost" || name.ends_with(".localhost"),
            Host::Address(address) => address.is_loopback(),
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Host {
        Host::Address(address.to_canonical())
    }
}

/// As in a URL, so that `:PORT` may follow: an IPv6 address stands in brackets.
impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Host::Name(name) => out.write_str(name),
            Host::Address(IpAddr::V4(address)) => write!(out, "{address}"),
            Host::Address(IpAddr::V6(address)) => write!(out, "[{address}]"),
        }
    }
}

fn check_label(label: &str) -> Result<(), HostError> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    match label.len() {
        0 => Err(HostError::Empty),
        // A leading `-` would be an option to `ssh`.
        _ if !label.bytes().all(is_plain) || label.starts_with('-') => Err(HostError::Stray),
        1..=LONGEST_LABEL => Ok(()),
        _ => Err(HostError::TooLong),
    }
}

fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}
