//! Connections that ignore the proxy. Only their address and port are known.

use std::net::SocketAddr;
use std::path::Path;

use zapbox_base::HostRule;
use zapbox_gate::RawAction;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::NetGate;
use zapbox_store::ledger::Kind;

use super::permit::Connection;
use super::{NetworkGuard, messages};

impl NetGate for NetworkGuard {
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
        let action = RawAction::text(Kind::Host, path.display());
        let project = self.gate.project();
        self.gate.record_denial(
            action,
            project,
            &RuleId::OUTSIDE_SOCKET,
            "a socket outside the session",
        );
        if super::is_container_socket(path) {
            actor.tell(messages::CONTAINER_SOCKET);
        }
    }
}
