//! Which TCP and UDP sockets on this machine are the session's.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::socket::{SockaddrStorage, getsockname};

use super::listeners;
use crate::files::Actor;
use crate::linux::lock;
use crate::linux::swept_map::SweptMap;
use crate::sockets::{Listening, Peers, meant};

/// A connection can be accepted a moment before we have noted whose it is.
const NOTE_TIMEOUT: Duration = Duration::from_secs(2);

/// One that failed or was turned away is never claimed, and its port may go to a stranger.
const UNCLAIMED_LIFETIME: Duration = Duration::from_secs(30);

/// Who connects to the supervisor, and the address that they dialled if it is another.
pub(super) type Client = (Actor, Option<SocketAddr>);

#[derive(Default)]
pub struct SessionPeers {
    /// The inodes of the sockets that the session has bound.
    bound: Mutex<SweptMap<u64, ()>>,
    /// Who is behind each connection to the supervisor that has not been claimed yet.
    connected: Mutex<HashMap<SocketAddr, (Client, Instant)>>,
    noted: Condvar,
}

impl Peers for SessionPeers {
    fn who_connected(&self, from: SocketAddr) -> Option<Client> {
        let mut connected = lock(&self.connected);
        connected.retain(|_, (_, noted)| noted.elapsed() < UNCLAIMED_LIFETIME);
        let waited = (self.noted).wait_timeout_while(connected, NOTE_TIMEOUT, |connected| {
            !connected.contains_key(&from)
        });
        let (mut connected, _) = waited.unwrap_or_else(PoisonError::into_inner);
        connected.remove(&from).map(|(client, _)| client)
    }

    fn listening(&self, address: SocketAddr) -> Listening {
        self.whose(listeners::TCP, address)
    }
}

impl SessionPeers {
    /// Who would get a datagram to this address.
    pub(super) fn receiving(&self, address: SocketAddr) -> Listening {
        self.whose(listeners::UDP, address)
    }

    fn whose(&self, kind: listeners::Kind, address: SocketAddr) -> Listening {
        let ip = address.ip().to_canonical();
        let Some(Ok(all)) = ip
            .is_loopback()
            .then(|| listeners::on(kind, address.port()))
        else {
            return Listening::Outside;
        };
        // A socket on `::` may take IPv4 too.
        let takes =
            |own: IpAddr| own == ip || (own.is_unspecified() && (own.is_ipv6() || ip.is_ipv4()));
        let bound = lock(&self.bound);
        let takers = all.iter().filter(|it| takes(it.ip.to_canonical()));
        match takers.map(|it| bound.get(&it.inode).is_some()).min() {
            None => Listening::Nobody,
            Some(true) => Listening::Session,
            Some(false) => Listening::Outside,
        }
    }

    pub(super) fn note_bound(&self, inode: u64) {
        let mut bound = lock(&self.bound);
        if bound.get(&inode).is_some() {
            return;
        }
        bound.insert(inode, (), || {
            let open: Option<HashSet<u64>> = listeners::present_and_future()
                .ok()
                .map(|all| all.iter().map(|listener| listener.inode).collect());
            move |inode: &u64, (): &()| open.as_ref().is_none_or(|open| open.contains(inode))
        });
    }

    pub(super) fn note_connected(&self, socket: &OwnedFd, client: Client) {
        let Ok(local) = getsockname::<SockaddrStorage>(socket.as_raw_fd()) else {
            return;
        };
        let v4 = local.as_sockaddr_in().map(|v4| SocketAddr::from(*v4));
        if let Some(from) = v4.or(local.as_sockaddr_in6().map(|v6| (*v6).into())) {
            lock(&self.connected).insert(meant(from), (client, Instant::now()));
            self.noted.notify_all();
        }
    }
}
