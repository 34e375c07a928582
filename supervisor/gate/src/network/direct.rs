//! Connections that ignore the proxy. Only their address and port are known.

use std::net::SocketAddr;
use std::path::Path;

use zapbox_base::HostRule;
use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::NetGate;
use zapbox_store::ledger::Kind;

use super::permit::Connection;
use super::words;
use crate::Gate;
use crate::record::Deed;

const OUTSIDE_SOCKET: &str = "boundary:socket";

impl NetGate for Gate {
    fn allows(&self, address: SocketAddr) -> bool {
        let (host, port) = (address.ip().into(), address.port());
        self.is_allowed(&host, port) && self.record_host(&HostRule::exactly(&host, port)).is_ok()
    }

    fn ask(&self, actor: &Actor, address: SocketAddr, waits: &dyn Fn() -> bool) -> bool {
        let connection = Connection {
            actor: Some(actor),
            host: &address.ip().into(),
            port: address.port(),
            named: None,
        };
        self.permit(&connection, waits).is_ok()
    }

    fn refused_socket(&self, actor: &Actor, path: &Path) {
        let deed = Deed::text(Kind::Host, path.display());
        let project = &self.0.scratch.project;
        self.record_denial(
            deed,
            project,
            OUTSIDE_SOCKET,
            "a socket outside the session",
        );
        if super::is_container_socket(path) {
            actor.tell(words::CONTAINER_SOCKET);
        }
    }
}
