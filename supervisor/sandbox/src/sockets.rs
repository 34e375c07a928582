//! Where a session's connections may go, and whose a connection is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use crate::files::{Actor, Review};
pub use crate::platform::can_take_descriptors;

/// Who decides about connections that leave the session.
pub trait NetGate: Send + Sync + 'static {
    /// Whether the address is allowed already. Asked on the notification loop, for each connection
    /// that is not to the supervisor itself.
    fn allows(&self, address: SocketAddr) -> bool;
    /// Asked on a thread of its own that is not confined. `waits` tells if the caller is still there.
    fn ask(&self, actor: &Actor, address: SocketAddr, waits: &dyn Fn() -> bool) -> bool;
    /// Whether a permitted connection is led to the proxy, which reads it. Asked on the notification loop.
    fn is_read_by_proxy(&self, address: SocketAddr) -> bool;
    /// About a unix socket outside the session. Asked on the notification loop.
    fn review_socket(self: Arc<Self>, actor: &Actor, path: &Path) -> Review;
    /// A datagram was refused, or with `None` a UDP socket itself. Told on the notification loop.
    fn refused_datagram(&self, actor: &Actor, to: Option<SocketAddr>);
}

/// Which TCP sockets on this machine are the session's. Only Linux can tell.
pub trait Peers: Send + Sync {
    /// The process behind a connection accepted on one of the supervisor's own ports. `None` for
    /// one that this session did not make. With it comes the address that it dialled, if it was led here.
    fn who_connected(&self, from: SocketAddr) -> Option<(Actor, Option<SocketAddr>)>;
    /// Who would accept a connection to this address.
    fn listening(&self, address: SocketAddr) -> Listening;
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    /// `--net open`: only unix sockets are judged.
    pub open: bool,
    /// The ports on 127.0.0.1 where the supervisor serves the session, the proxy's first.
    pub own_ports: Vec<u16>,
    /// Whether its servers hear only this machine, whatever address they bind.
    pub keeps_to_loopback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listening {
    Session,
    /// Another program, another machine, or we cannot tell.
    Outside,
    Nobody,
}

/// Where a connection to this address really goes: `::ffff:a.b.c.d` is IPv4, and zero is loopback.
pub fn meant(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_loopback_is_judged_as_loopback() {
        for spelling in ["0.0.0.0:80", "[::ffff:127.0.0.1]:80", "[::ffff:0.0.0.0]:80"] {
            assert_eq!(meant(spelling.parse().unwrap()).to_string(), "127.0.0.1:80");
        }
        assert_eq!(meant("[::]:80".parse().unwrap()).to_string(), "[::1]:80");
    }
}
