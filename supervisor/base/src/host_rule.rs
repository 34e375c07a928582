//! One entry of `--allow-host` or `[network] allow`.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::url::Url;
use crate::{Host, HostError};

/// `example.com`, `*.example.com`, `192.0.2.1` or `[2001:db8::1]`, each with or without `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    hosts: Hosts,
    /// `None` is every port.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    One(Host),
    /// The names below a domain, but not the domain itself.
    Below(String),
}

impl HostRule {
    pub fn new(host: Host, port: Option<u16>) -> HostRule {
        let hosts = Hosts::One(host);
        HostRule { hosts, port }
    }

    /// The rule for one destination, which is the same however `localhost` was written.
    pub fn exactly(host: &Host, port: u16) -> HostRule {
        let host = if is_localhost(host) {
            Host::Name("localhost".into())
        } else {
            host.clone()
        };
        HostRule::new(host, Some(port))
    }

    pub fn parse(text: &str) -> Result<HostRule, HostError> {
        if text.contains("://") {
            return Err(HostError::Url);
        }
        let domain = text.trim().strip_prefix("*.");
        let plain = domain.unwrap_or(text.trim());
        if plain.contains('*') {
            return Err(HostError::Wildcard);
        }
        let (host, port) = Host::with_port(plain)?;
        let hosts = match (host, domain) {
            (host, None) => Hosts::One(host),
            (Host::Name(domain), Some(_)) => Hosts::Below(domain),
            (Host::Address(_), Some(_)) => return Err(HostError::Wildcard),
        };
        Ok(HostRule { hosts, port })
    }

    /// The one host and port that a client dials for an HTTP or WebSocket URL.
    pub fn for_url(url: &str) -> Option<HostRule> {
        let url = Url::split(url.trim());
        let usual = match url.scheme.to_ascii_lowercase().as_str() {
            "http" | "ws" => 80,
            "https" | "wss" => 443,
            _ => return None,
        };
        let (host, port) = url.host_and_port(usual).ok()?;
        Some(HostRule::new(host, Some(port)))
    }

    /// Its port, or `None` for every port, if it is a rule for this machine's loopback.
    pub fn on_loopback(&self) -> Option<Option<u16>> {
        matches!(&self.hosts, Hosts::One(host) if is_localhost(host)).then_some(self.port)
    }

    /// `localhost`, 127.0.0.1 and ::1 are one host: a program picks among them as it likes.
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        let covers_host = match (&self.hosts, host) {
            (Hosts::One(one), _) => one == host || (is_localhost(one) && is_localhost(host)),
            (Hosts::Below(domain), Host::Name(name)) => name
                .strip_suffix(domain.as_str())
                .is_some_and(|rest| rest.ends_with('.')),
            (Hosts::Below(_), Host::Address(_)) => false,
        };
        covers_host && self.port.is_none_or(|only| only == port)
    }
}

impl FromStr for HostRule {
    type Err = HostError;

    fn from_str(text: &str) -> Result<HostRule, HostError> {
        HostRule::parse(text)
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.hosts {
            Hosts::One(host) => write!(out, "{host}")?,
            Hosts::Below(domain) => write!(out, "*.{domain}")?,
        }
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

fn is_localhost(host: &Host) -> bool {
    match host {
        Host::Name(name) => name == "localhost",
        Host::Address(address) => {
            *address == Ipv4Addr::LOCALHOST || *address == Ipv6Addr::LOCALHOST
        }
    }
}

#[cfg(test)]
mod tests {
    use super::HostRule;

    #[test]
    fn a_url_gives_one_host_and_one_port() {
        for (url, expected) in [
            ("https://A.example./v1", Some("a.example:443")),
            (
                "sparse+http://me:b.example@a.example?x",
                Some("a.example:80"),
            ),
            ("ws://[::1]:81/", Some("[::1]:81")),
            ("https://*.example/", None),
            ("https://a.example:0/", None),
            ("file:///a.example", None),
            ("a.example", None),
        ] {
            let rule = HostRule::for_url(url).map(|rule| rule.to_string());
            assert_eq!(rule.as_deref(), expected, "{url}");
        }
    }
}
