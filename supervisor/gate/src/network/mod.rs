//! Connections that leave the session.

use std::net::SocketAddr;
use std::path::Path;

use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::NetGate;

use crate::Gate;

/// No address is allowed unless the network is open, and then none is asked about.
impl NetGate for Gate {
    fn allows(&self, _: SocketAddr) -> bool {
        false
    }

    fn ask(&self, _: &Actor, _: SocketAddr, _: &dyn Fn() -> bool) -> bool {
        false
    }

    fn refused_socket(&self, actor: &Actor, path: &Path) {
        if path.ends_with("docker.sock") || path.ends_with("podman.sock") {
            actor.tell("zapbox: refused: a container engine's socket would void the boundary. Ask the owner to start the services outside and allow their ports with --allow-host localhost:PORT.");
        }
    }
}
