//! Connections that ignore the proxy. Only their address and port are known.

use std::net::SocketAddr;
use std::path::Path;

use zapbox_gate::RawAction;
use zapbox_policy::RuleId;
use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::NetGate;
use zapbox_store::ledger::Kind;

use super::permit::Connection;
use super::{NetworkGuard, Target, messages};

impl NetGate for NetworkGuard {
    fn allows(&self, address: SocketAddr) -> bool {
        let target = Target::from(address);
        self.is_allowed(&target) && self.record_host(&target).is_ok()
    }

    fn ask(&self, actor: &Actor, address: SocketAddr, waits: &dyn Fn() -> bool) -> bool {
        self.permit(&Connection::new(Some(actor), &address.into()), waits)
            .is_ok()
    }

    fn refused_socket(&self, actor: &Actor, path: &Path) {
        let action = RawAction::text(Kind::Host, path.display());
        let (project, reason) = (self.gate.project(), "a socket outside the session");
        (self.gate).record_denial(action, project, &RuleId::OUTSIDE_SOCKET, reason);
        if super::is_container_socket(path) {
            actor.tell(messages::CONTAINER_SOCKET);
        }
    }
}
