//! The socket broker: where a session's connections may go.
//!
//! A `connect` that we let proceed would have its address read again. So the supervisor makes each
//! socket itself and keeps a copy, and connects that copy to the address that it has judged.

mod address;
mod copies;
mod datagrams;
mod listeners;
mod local;
mod peers;
mod servers;

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{SockaddrStorage, UnixAddr, connect};
use nix::sys::stat::fstat;

use crate::files::{Actor, Review};
use crate::linux::listener::Call;
use crate::linux::lock;
use crate::linux::pinned::link_to;
use crate::linux::threads::Threads;
use crate::sockets::{Listening, NetGate, Network, Peers, meant};
use crate::{Kernel, Protection};
use address::Address;
use copies::Copies;

pub use local::LocalSockets;
use local::NamedSocket;
pub use peers::SessionPeers;

pub(crate) struct Sockets {
    pub gate: Arc<dyn NetGate>,
    pub network: Network,
    pub kernel: Kernel,
    pub peers: Arc<SessionPeers>,
    pub threads: Arc<Threads>,
    pub monitor: u32,
    pub copies: Mutex<Copies>,
    pub local: LocalSockets,
}

/// The caller's socket, as its descriptor showed it at one moment.
struct Socket {
    descriptor: RawFd,
    inode: u64,
}

impl Sockets {
    /// `socket`, for the kinds that the filter lets through to us.
    pub fn make(&self, call: Call) {
        let [family, kind, protocol] = [0, 1, 2].map(|index| call.args[index] as i32);
        if family != libc::AF_UNIX && kind & 0xf == libc::SOCK_DGRAM && !self.network.open {
            (self.gate).refused_datagram(&Actor::new(call.caller, self.monitor), None);
            // Java lists interfaces through a UDP socket, and survives only this error.
            return call.fail(Errno::EPROTONOSUPPORT);
        }
        let made = new_socket(family, kind, protocol)
            .and_then(|socket| Ok((fstat(&socket)?.st_ino, socket)));
        match made {
            Ok((inode, socket)) => {
                // Locked first, since another thread serves the caller's next call.
                let mut copies = lock(&self.copies);
                call.give(socket.as_fd(), kind & libc::SOCK_CLOEXEC != 0);
                copies.keep(inode, socket);
            }
            Err(errno) => call.fail(errno),
        }
    }

    /// Notes whose server this will be.
    pub fn note_bind(&self, call: &Call) {
        let Ok((socket, address)) = read(call) else {
            return;
        };
        match address {
            Address::Internet(_) => {
                self.peers.note_bound(socket.inode);
                // It has no `listen`. One that gets round this can only receive.
                if self.network.keeps_to_loopback
                    && let Some(udp) = datagrams::udp_socket(call, socket.descriptor)
                {
                    let _ = servers::keep_to_loopback(&udp);
                }
            }
            Address::Path(path) => self.local.note_path(call.caller, &path),
            Address::Abstract(name) => self.local.note_abstract(name, socket.inode),
            Address::Other => {}
        }
        // While we hold a copy, closing the socket would not free its address.
        lock(&self.copies).release(socket.inode);
    }

    pub fn connect(self: &Arc<Self>, call: Call) {
        let (socket, address) = match read(&call) {
            Ok(read) => read,
            Err(errno) => return call.fail(errno),
        };
        let actor = Actor::new(call.caller, self.monitor);
        // Landlock then judges unix sockets itself, and refuses TCP and UDP if the call has been raced.
        let kernel_judges = self.kernel.gives(Protection::NamedSockets);
        let admitted = match &address {
            Address::Internet(_) if kernel_judges && self.network.open => return call.proceed(),
            Address::Internet(to) => return self.connect_internet(call, socket, *to, actor),
            Address::Path(path) => match self.local.find(call.caller, path) {
                Ok(found) if !(found.is_open || (kernel_judges && found.may_be_own)) => {
                    return self.connect_outside(call, socket, found, &actor);
                }
                _ if kernel_judges => return call.proceed(),
                found => found.map(|found| Destination::Pinned(found.pin)),
            },
            _ if kernel_judges => return call.proceed(),
            Address::Abstract(name) => {
                (self.local.admit_abstract(name)).map(|()| Destination::Abstract(name.clone()))
            }
            Address::Other => Err(Errno::EAFNOSUPPORT),
        };
        match admitted {
            Ok(to) => self.perform(call, socket, to, None),
            Err(errno) => call.fail(errno),
        }
    }

    fn connect_outside(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: NamedSocket,
        actor: &Actor,
    ) {
        if to.is_stale() {
            return call.fail(Errno::ECONNREFUSED);
        }
        match Arc::clone(&self.gate).review_socket(actor, &to.real) {
            Review::Go => self.perform(call, socket, Destination::Pinned(to.pin), None),
            Review::Stop => call.fail(Errno::EACCES),
            Review::Ask(question) => {
                let (sockets, call) = (Arc::clone(self), call.refusing_with(Errno::EACCES));
                self.threads.outside(move || {
                    if question(&|| call.is_waiting()) {
                        sockets.perform(call, socket, Destination::Pinned(to.pin), None);
                    }
                });
            }
        }
    }

    fn connect_internet(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: SocketAddr,
        actor: Actor,
    ) {
        let is_known = lock(&self.copies).knows(socket.inode);
        if !is_known
            && !self.network.open
            && let Some(udp) = datagrams::udp_socket(&call, socket.descriptor)
        {
            return self.connect_datagrams(call, udp, to);
        }
        let meant = meant(to);
        if meant.ip() == Ipv4Addr::LOCALHOST && self.network.own_ports.contains(&meant.port()) {
            return self.perform(call, socket, Destination::Internet(to), Some((actor, None)));
        }
        if self.gate.allows(meant) || self.network.open {
            return self.connect_permitted(call, socket, to, actor);
        }
        // A datagram socket that we could not take can have no peer.
        let is_tcp = || {
            let kind = call.caller.socket_kind(socket.descriptor);
            kind.is_some_and(|(_, protocol)| protocol.starts_with(b"TCP"))
        };
        if !is_known && !is_tcp() {
            return call.fail(Errno::ENETUNREACH);
        }
        match self.peers.listening(meant) {
            Listening::Session => self.perform(call, socket, Destination::Internet(to), None),
            // Test suites knock on a port until their server is up.
            Listening::Nobody => call.fail(Errno::ECONNREFUSED),
            Listening::Outside if lock(&self.copies).is_connected(socket.inode) => {
                call.fail(Errno::EISCONN)
            }
            Listening::Outside => {
                let (sockets, call) = (Arc::clone(self), call.refusing_with(Errno::EACCES));
                self.threads.outside(move || {
                    if sockets.gate.ask(&actor, meant, &|| call.is_waiting()) {
                        sockets.connect_permitted(call, socket, to, actor);
                    }
                });
            }
        }
    }

    /// A model or a registry may be on this machine, where programs pass the proxy by.
    fn connect_permitted(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: SocketAddr,
        actor: Actor,
    ) {
        let dialled = meant(to);
        let proxy = self
            .network
            .own_ports
            .first()
            .filter(|_| self.gate.is_read_by_proxy(dialled));
        let Some(port) = proxy else {
            return self.perform(call, socket, Destination::Internet(to), None);
        };
        let proxy = match (self.peers.listening(dialled), to) {
            (Listening::Nobody, _) => return call.fail(Errno::ECONNREFUSED),
            (Listening::Session, _) => {
                return self.perform(call, socket, Destination::Internet(to), None);
            }
            (_, SocketAddr::V4(_)) => (Ipv4Addr::LOCALHOST, *port).into(),
            (_, SocketAddr::V6(_)) => (Ipv4Addr::LOCALHOST.to_ipv6_mapped(), *port).into(),
        };
        self.perform(
            call,
            socket,
            Destination::Internet(proxy),
            Some((actor, Some(dialled))),
        );
    }

    /// `announce`: the connection goes to the supervisor, which will want to know whose it is.
    fn perform(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: Destination,
        announce: Option<peers::Client>,
    ) {
        let taken = lock(&self.copies).take(socket.inode);
        let copy =
            match taken.and_then(|held| held.map_or_else(|| take_again(&call, &socket, &to), Ok)) {
                Ok(copy) if call.is_waiting() => copy,
                Ok(_) => return call.fail(Errno::ESRCH),
                Err(errno) => return call.fail(errno),
            };
        let sockets = Arc::clone(self);
        // Always on a thread: the caller shares the socket's flags, and could make this block.
        self.threads.inside(move || {
            let outcome = to.connect(&copy);
            if let Some(client) = announce {
                sockets.peers.note_connected(&copy, client);
            }
            // Our copy must be gone before the caller can close its own, or no peer would see that.
            lock(&sockets.copies).after_connect(socket.inode, copy, outcome);
            match outcome {
                Ok(()) => call.succeed(),
                Err(errno) => call.fail(errno),
            }
        });
    }
}

enum Destination {
    Internet(SocketAddr),
    Pinned(OwnedFd),
    Abstract(Vec<u8>),
}

impl Destination {
    fn connect(&self, socket: &OwnedFd) -> nix::Result<()> {
        let socket = socket.as_raw_fd();
        match self {
            Destination::Internet(address) => connect(socket, &SockaddrStorage::from(*address)),
            Destination::Pinned(pin) => connect(socket, &UnixAddr::new(&link_to(pin.as_fd()))?),
            Destination::Abstract(name) => connect(socket, &UnixAddr::new_abstract(name)?),
        }
    }

    fn family(&self) -> i32 {
        match self {
            Destination::Internet(SocketAddr::V4(_)) => libc::AF_INET,
            Destination::Internet(SocketAddr::V6(_)) => libc::AF_INET6,
            Destination::Pinned(_) | Destination::Abstract(_) => libc::AF_UNIX,
        }
    }
}

/// The arguments of `bind` and `connect`.
fn read(call: &Call) -> nix::Result<(Socket, Address)> {
    let [descriptor, address, length, ..] = call.args;
    let descriptor @ 0.. = descriptor as RawFd else {
        return Err(Errno::EBADF);
    };
    let status = fstat(call.caller.pin(descriptor)?)?;
    if status.st_mode & libc::S_IFMT != libc::S_IFSOCK {
        return Err(Errno::ENOTSOCK);
    }
    let (inode, address) = (status.st_ino, Address::read(call.caller, address, length)?);
    Ok((Socket { descriptor, inode }, address))
}

/// A socket that was bound before it connects has no copy left.
fn take_again(call: &Call, socket: &Socket, to: &Destination) -> nix::Result<OwnedFd> {
    // A datagram socket must not get a peer that was judged for a stream.
    let is_same = |copy: &OwnedFd| {
        fstat(copy).is_ok_and(|it| it.st_ino == socket.inode)
            && (to.family() == libc::AF_UNIX || !copies::is_datagram(copy))
    };
    let copy = call.take(socket.descriptor).ok().filter(is_same);
    copy.map_or_else(|| replace(call, socket, to), Ok)
}

/// Where no descriptor can be taken, a new socket takes its place. It keeps neither the address nor the options.
fn replace(call: &Call, old: &Socket, to: &Destination) -> nix::Result<OwnedFd> {
    let (flags, protocol) = (call.caller.socket_kind(old.descriptor)).ok_or(Errno::EBADF)?;
    if !matches!(&protocol[..], b"TCP" | b"TCPv6" | b"UNIX-STREAM") {
        return Err(Errno::EOPNOTSUPP);
    }
    let socket = new_socket(to.family(), libc::SOCK_STREAM, 0)?;
    fcntl(&socket, FcntlArg::F_SETFL(flags & OFlag::O_NONBLOCK))?;
    let close_on_exec = flags.contains(OFlag::O_CLOEXEC);
    call.swap(old.descriptor, socket.as_fd(), close_on_exec)?;
    Ok(socket)
}

fn new_socket(family: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes three integers.
    let socket =
        Errno::result(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) })?;
    // SAFETY: the kernel made this descriptor in the call above, and nothing else holds its number.
    Ok(unsafe { OwnedFd::from_raw_fd(socket) })
}
