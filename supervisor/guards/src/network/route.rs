//! From a host that a program named to the addresses that may be dialled for it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use zapbox_base::Host;
use zapbox_sandbox::files::Actor;
use zapbox_sandbox::sockets::{Listening, meant};

use super::permit::{Connection, FollowUp};
use super::reach::{self, Reach};
use super::{Mode, NetworkGuard, Target, Upstream, messages};

const LOCALHOST: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

#[derive(Clone)]
pub(crate) enum Route {
    /// Dial exactly these. There are none for a local port on which nothing listens.
    Direct(Vec<SocketAddr>),
    /// The user's own proxy looks the host up and dials it.
    Upstream(Upstream),
}

impl NetworkGuard {
    /// Blocks while a probe waits. A refusal has been told to the actor, unless it is a quiet one.
    pub(crate) fn route(&self, actor: Option<&Actor>, target: &Target) -> Result<Route, String> {
        self.route_with(actor, target, None)
    }

    /// As [`NetworkGuard::route`], with more to ask if the host has to be asked about.
    pub(crate) fn route_with(
        &self,
        actor: Option<&Actor>,
        target: &Target,
        follow_up: Option<&FollowUp>,
    ) -> Result<Route, String> {
        let connection = Connection {
            follow_up,
            ..Connection::new(actor, target)
        };
        if let Some(mut addresses) = on_this_machine(target) {
            if self.is_allowed(target) {
                return self.record_host(target).map(|()| Route::Direct(addresses));
            }
            addresses.retain(|address| self.listening(*address) != Listening::Nobody);
            return self.route_among(&connection, addresses);
        }
        // A lookup is traffic too, so the name is judged first.
        self.permit(&connection, &|| true)?;
        match (self.route_approved(target)?, &target.host) {
            (Route::Direct(found), Host::Name(_)) => self.route_among(&connection, found),
            (route, _) => Ok(route),
        }
    }

    /// For a connection that the owner has approved as a part of something else, such as a push.
    pub(crate) fn route_approved(&self, target: &Target) -> Result<Route, String> {
        let (host, port) = (&target.host, target.port);
        if let Some(addresses) = on_this_machine(target) {
            return Ok(Route::Direct(addresses));
        }
        if let Some(upstream) = self.setup.upstreams.choose(host, port)? {
            return Ok(Route::Upstream(upstream));
        }
        Ok(Route::Direct(match host {
            Host::Address(address) => vec![(*address, port).into()],
            Host::Name(name) => {
                let found = self.lookups.addresses(name, port);
                let found = found.map_err(|cause| messages::not_found(host, &cause))?;
                found.into_iter().map(meant).collect()
            }
        }))
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.setup.mode == Mode::Off
    }

    /// Keeps the addresses that need no permission of their own. If there is none, asks for one.
    fn route_among(
        &self,
        connection: &Connection,
        mut found: Vec<SocketAddr>,
    ) -> Result<Route, String> {
        let target = connection.target;
        let is_free = |address: &SocketAddr| {
            reach::of(address.ip()) == Reach::Internet
                || self.is_allowed(&Target::from(*address))
                || self.listening(*address) == Listening::Session
        };
        let free: Vec<SocketAddr> = found.iter().copied().filter(is_free).collect();
        if !free.is_empty() {
            return Ok(Route::Direct(free));
        }
        // A company's mirror or model endpoint is often on its own network.
        let is_private = |address: &SocketAddr| reach::of(address.ip()) == Reach::Private;
        if found.iter().any(is_private) && self.is_known(connection) {
            found.retain(is_private);
            return Ok(Route::Direct(found));
        }
        found.retain(|address| self.listening(*address) != Listening::Nobody);
        // Resolvers take turns, and the question has to be the same each time.
        found.sort();
        found.truncate(1);
        if let Some(address) = found.first() {
            let inner = Connection {
                target: &Target::from(*address),
                named: on_this_machine(target).is_none().then_some(&target.host),
                ..*connection
            };
            self.permit(&inner, &|| true)?;
        }
        Ok(Route::Direct(found))
    }

    pub(super) fn is_outside(&self, address: SocketAddr) -> bool {
        self.listening(address) == Listening::Outside
    }

    pub(super) fn is_sessions_own(&self, route: &Route) -> bool {
        let is_own = |address: &SocketAddr| self.listening(*address) == Listening::Session;
        matches!(route, Route::Direct(all) if all.iter().any(is_own) && !all.iter().any(|it| self.is_outside(*it)))
    }

    fn listening(&self, address: SocketAddr) -> Listening {
        let peers = self.setup.peers.as_ref();
        peers.map_or(Listening::Outside, |peers| peers.listening(address))
    }
}

/// No resolver is asked about `localhost`, and no upstream proxy about this machine.
fn on_this_machine(target: &Target) -> Option<Vec<SocketAddr>> {
    let (host, port) = (&target.host, target.port);
    match host {
        Host::Name(_) => host
            .is_loopback()
            .then(|| LOCALHOST.map(|address| (address, port).into()).into()),
        Host::Address(address) => Some(meant((*address, port).into()))
            .filter(|address| address.ip().is_loopback())
            .map(|address| vec![address]),
    }
}
