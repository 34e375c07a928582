//! Connections that ignore the proxy. Only their address and port are known.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use zapbox_gate::{Covers, Holder, Lasts};
use zapbox_sandbox::files::{Actor, Review};
use zapbox_sandbox::sockets::NetGate;

use super::permit::{Connection, REFUSAL};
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

    fn is_read_by_proxy(&self, address: SocketAddr) -> bool {
        self.role(None, &address.into()).is_some()
    }

    fn review_socket(self: Arc<Self>, actor: &Actor, path: &Path) -> Review {
        self.review_outside_socket(actor, path)
    }

    /// Every lookup makes a UDP socket, so where none can be made, the session is told only once.
    fn refused_datagram(&self, actor: &Actor, to: Option<SocketAddr>) {
        let Some(target) = to.map(Target::from) else {
            if !self.has_explained_udp.swap(true, SeqCst) {
                self.scratch.tell(actor, messages::NO_UDP);
            }
            return;
        };
        let (grants, destination) = (self.gate.grants(), target.rule());
        let (holder, covers) = (
            Holder::Group(actor.group()),
            Covers::Connection(destination.clone()),
        );
        if grants.claim([holder.clone()], &covers).is_none() {
            grants.remember(holder, covers, Lasts::For(REFUSAL), Err(String::new()));
            self.record_refused_host(&target, "a datagram that would leave the session");
            let refusal = messages::datagram(&destination);
            let line = match target.host.is_loopback() {
                true => self.with_remedy(&refusal, &destination),
                false => format!("{refusal} The owner can start a session with --net open."),
            };
            self.scratch.tell(actor, &line);
        }
    }
}
