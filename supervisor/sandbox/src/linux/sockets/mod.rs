//! The socket broker: where a session's connections may go.
//!
//! A `connect` that we let proceed would have its address read again. So the supervisor makes each
//! socket itself and keeps a copy, and connects that copy to the address that it has judged.

mod address;
mod copies;
mod listeners;
mod local;
mod peers;

use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::fstat;

use crate::files::Actor;
use crate::linux::listener::Call;
use crate::linux::lock;
use crate::linux::threads::Threads;
use crate::sockets::{Listening, NetGate, Network, meant};
use crate::{Kernel, Protection};
use address::Address;
use copies::{Copies, SocketCopy};
use local::LocalSockets;

pub use peers::Peers;

pub(crate) struct Sockets {
    pub gate: Arc<dyn NetGate>,
    pub network: Network,
    pub kernel: Kernel,
    pub peers: Arc<Peers>,
    pub threads: Arc<Threads>,
    pub monitor: u32,
    pub state: State,
}

pub(crate) struct State {
    copies: Mutex<Copies>,
    local: LocalSockets,
}

impl State {
    /// `opened` are the outside unix sockets that the session may reach.
    pub fn new(opened: Vec<PathBuf>, may_bind: local::MayBind) -> State {
        State {
            copies: Copies::new().into(),
            local: LocalSockets::new(opened, may_bind),
        }
    }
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
        let made = new_socket(family, kind, protocol)
            .and_then(|socket| Ok((fstat(&socket)?.st_ino, socket)));
        match made {
            Ok((inode, socket)) => {
                call.give(socket.as_fd(), kind & libc::SOCK_CLOEXEC != 0);
                lock(&self.state.copies).keep(inode, socket);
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
            Address::Internet(_) => self.peers.note_bound(socket.inode),
            Address::Path(path) => self.state.local.note_path(call.caller, &path),
            Address::Abstract(name) => self.state.local.note_abstract(name, socket.inode),
            Address::Other => {}
        }
        // While we hold a copy, closing the socket would not free its address.
        lock(&self.state.copies).release(socket.inode);
    }

    pub fn connect(self: &Arc<Self>, call: Call) {
        let (socket, address) = match read(&call) {
            Ok(read) => read,
            Err(errno) => return call.fail(errno),
        };
        let actor = Actor::new(call.caller, self.monitor);
        match address {
            Address::Internet(to) => self.connect_internet(call, socket, to, actor),
            // Landlock judges these itself, and refuses TCP and UDP if the call has been raced.
            _ if self.kernel.gives(Protection::NamedSockets) => {
                if let Address::Path(path) = address
                    && let Err(Some(real)) = self
                        .state
                        .local
                        .admit_path(call.caller, &path)
                        .map_err(local::Refused::outside)
                {
                    self.gate.refused_socket(&actor, &real);
                }
                call.proceed();
            }
            Address::Path(path) => match self.state.local.admit_path(call.caller, &path) {
                Ok(pin) => self.perform(call, socket, Destination::Pinned(pin), None),
                Err(local::Refused::Failed(errno)) => call.fail(errno),
                Err(local::Refused::Outside(real)) => {
                    self.gate.refused_socket(&actor, &real);
                    call.fail(Errno::EACCES);
                }
            },
            Address::Abstract(name) => match self.state.local.admit_abstract(&name) {
                Ok(()) => self.perform(call, socket, Destination::Abstract(name), None),
                Err(errno) => call.fail(errno),
            },
            Address::Other => call.fail(Errno::EAFNOSUPPORT),
        }
    }

    fn connect_internet(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: SocketAddr,
        actor: Actor,
    ) {
        let meant = meant(to);
        let is_own = meant.ip() == std::net::Ipv4Addr::LOCALHOST
            && self.network.own_ports.contains(&meant.port());
        if is_own || self.gate.allows(meant) || self.network.open {
            return self.perform(
                call,
                socket,
                Destination::Internet(to),
                is_own.then_some(actor),
            );
        }
        // A lookup or a datagram is no question: it cannot be allowed.
        let is_tcp = || {
            call.caller
                .socket_kind(socket.descriptor)
                .is_some_and(|(_, protocol)| protocol.starts_with(b"TCP"))
        };
        if !lock(&self.state.copies).knows(socket.inode) && !is_tcp() {
            return call.fail(Errno::ENETUNREACH);
        }
        match self.peers.listening(meant) {
            Listening::Session => self.perform(call, socket, Destination::Internet(to), None),
            // Test suites knock on a port until their server is up.
            Listening::Nobody => call.fail(Errno::ECONNREFUSED),
            Listening::Outside if lock(&self.state.copies).is_connected(socket.inode) => {
                call.fail(Errno::EISCONN)
            }
            Listening::Outside => {
                let (sockets, call) = (Arc::clone(self), call.refusing_with(Errno::EACCES));
                self.threads.outside(move || {
                    if sockets.gate.ask(&actor, meant, &|| call.is_waiting()) {
                        sockets.perform(call, socket, Destination::Internet(to), None);
                    }
                });
            }
        }
    }

    /// `announce`: the connection goes to the supervisor, which will want to know whose it is.
    fn perform(
        self: &Arc<Self>,
        call: Call,
        socket: Socket,
        to: Destination,
        announce: Option<Actor>,
    ) {
        let taken = lock(&self.state.copies).take(socket.inode);
        let copy = match taken {
            SocketCopy::Held(copy) => Ok(copy),
            SocketCopy::Connected => Err(Errno::EISCONN),
            SocketCopy::Gone => replace(&call, &socket, &to),
        };
        let copy = match copy.and_then(|copy| {
            if call.is_waiting() {
                Ok(copy)
            } else {
                Err(Errno::ESRCH)
            }
        }) {
            Ok(copy) => copy,
            Err(errno) => return call.fail(errno),
        };
        let sockets = Arc::clone(self);
        // Always on a thread: the caller shares the socket's flags, and could make this block.
        self.threads.inside(move || {
            let outcome = to.connect(&copy);
            if let Some(actor) = announce {
                sockets.peers.note_connected(&copy, actor);
            }
            // Our copy must be gone before the caller can close its own, or no peer would see that.
            lock(&sockets.state.copies).after_connect(socket.inode, copy, outcome);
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
        use nix::sys::socket::{SockaddrStorage, UnixAddr, connect};
        match self {
            Destination::Internet(address) => {
                connect(socket.as_raw_fd(), &SockaddrStorage::from(*address))
            }
            Destination::Pinned(pin) => connect(
                socket.as_raw_fd(),
                &UnixAddr::new(&crate::linux::pinned::link_to(pin.as_fd()))?,
            ),
            Destination::Abstract(name) => {
                connect(socket.as_raw_fd(), &UnixAddr::new_abstract(name)?)
            }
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
    let descriptor = Some(descriptor as RawFd)
        .filter(|descriptor| *descriptor >= 0)
        .ok_or(Errno::EBADF)?;
    let status = fstat(call.caller.pin(descriptor)?)?;
    if status.st_mode & libc::S_IFMT != libc::S_IFSOCK {
        return Err(Errno::ENOTSOCK);
    }
    Ok((
        Socket {
            descriptor,
            inode: status.st_ino,
        },
        Address::read(call.caller, address, length)?,
    ))
}

/// A socket that was bound before it connects has no copy left, so a new one takes its place. It
/// keeps neither that address nor its options.
fn replace(call: &Call, old: &Socket, to: &Destination) -> nix::Result<OwnedFd> {
    let (flags, protocol) = call
        .caller
        .socket_kind(old.descriptor)
        .ok_or(Errno::EBADF)?;
    if !matches!(&protocol[..], b"TCP" | b"TCPv6" | b"UNIX-STREAM") {
        return Err(Errno::EOPNOTSUPP);
    }
    let socket = new_socket(to.family(), libc::SOCK_STREAM, 0)?;
    fcntl(&socket, FcntlArg::F_SETFL(flags & OFlag::O_NONBLOCK))?;
    call.swap(
        old.descriptor,
        socket.as_fd(),
        flags.contains(OFlag::O_CLOEXEC),
    )?;
    Ok(socket)
}

fn new_socket(family: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes three integers.
    let socket =
        Errno::result(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) })?;
    // SAFETY: the kernel made this descriptor in the call above, and nothing else holds its number.
    Ok(unsafe { OwnedFd::from_raw_fd(socket) })
}
