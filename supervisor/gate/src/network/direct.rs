//! Connections that ignore the proxy. Only their address and port are known.

use std::net::SocketAddr;
use std::path::Path;

use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::NetGate;

use super::permit::Connection;
use super::words;
use crate::Gate;

impl NetGate for Gate {
    fn allows(&self, address: SocketAddr) -> bool {
        self.is_allowed(&address.ip().into(), address.port())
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
        if super::is_container_socket(path) {
            actor.tell(words::CONTAINER_SOCKET);
        }
    }
}
