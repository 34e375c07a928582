//! UDP. Landlock keeps the session from naming a peer, so the supervisor makes each call that does,
//! on the session's own socket. A call that is let proceed can send only to a peer that was judged.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::sys::socket::{SockaddrLike, SockaddrStorage};
use nix::sys::stat::fstat;

use super::address::Address;
use super::{Destination, Sockets, servers};
use crate::files::Actor;
use crate::linux::listener::Call;
use crate::sockets::{Listening, meant};

/// The kernel's own limits are no higher.
const LONGEST_DATAGRAM: u64 = 65_535;
const MOST_PARTS: u64 = 1024;
const DNS_PORT: u16 = 53;
/// Where `sendmmsg` reports the length of its first message.
const SENT_LENGTH_OFFSET: u64 = size_of::<libc::msghdr>() as u64;

/// The caller's socket, if it is a UDP one.
pub fn udp_socket(call: &Call, descriptor: RawFd) -> Option<OwnedFd> {
    use rustix::net::{ipproto::UDP, sockopt::socket_protocol};
    let socket = call.take(descriptor).ok()?;
    (socket_protocol(&socket) == Ok(Some(UDP))).then_some(socket)
}

impl Sockets {
    pub(super) fn connect_datagrams(&self, call: Call, socket: OwnedFd, to: SocketAddr) {
        let connected = (self.admit_peer(&call, &socket, to))
            .and_then(|()| Destination::Internet(to).connect(&socket));
        drop(socket);
        call.finish(connected.map(|()| 0));
    }

    /// `sendto`, `sendmsg` and `sendmmsg`, which sends only its first message and says so.
    pub fn send(&self, call: Call) {
        let [descriptor, second, third, fourth, fifth, sixth] = call.args;
        let header = match call.number {
            libc::SYS_sendto => Ok([fifth, sixth, 0, 0, 0, 0]),
            libc::SYS_sendmmsg if third as u32 == 0 => Err(Errno::EINVAL),
            _ => call.caller.memory().words(second),
        };
        if let Ok([name, length, rest @ ..]) = header
            && name != 0
            && let Ok(Address::Internet(to)) = Address::read(call.caller, name, length)
            && let Some(socket) = udp_socket(&call, descriptor as RawFd)
        {
            let flags = if call.number == libc::SYS_sendmsg {
                third
            } else {
                fourth
            };
            let sent = (self.admit_peer(&call, &socket, to))
                .and_then(|()| read_message(&call, rest))
                .and_then(|[data, control]| send_to(&socket, to, &data, &control, flags as i32));
            // Our copy must be gone before the caller can close its own, or the port would stay taken.
            drop(socket);
            let result = sent.and_then(|length| report(&call, length));
            return call.finish(result);
        }
        call.proceed();
    }

    fn admit_peer(&self, call: &Call, socket: &OwnedFd, to: SocketAddr) -> nix::Result<()> {
        let (to, inode) = (meant(to), fstat(socket)?.st_ino);
        let receiver = self.peers.receiving(to);
        let is_own = match receiver {
            Listening::Session => true,
            // A service of the machine that is down now would get what is sent once it is up.
            Listening::Nobody => !(1..1024).contains(&to.port()),
            Listening::Outside => false,
        };
        if is_own || (to.ip().is_loopback() && self.gate.allows(to)) {
            // Its first datagram binds it, and the reply comes to that port.
            self.peers.note_bound(inode);
            // Or a routing header among a datagram's control messages could lead it elsewhere.
            return servers::keep_to_loopback(socket);
        }
        // Programs connect only to learn their own address, and resolvers try every server.
        let is_local = receiver == Listening::Outside && to.ip().is_loopback();
        if (call.number != libc::SYS_connect || is_local) && to.port() != DNS_PORT {
            (self.gate).refused_datagram(&Actor::new(call.caller, self.monitor), Some(to));
        }
        Err(Errno::ENETUNREACH)
    }
}

/// Its data and its control messages, from the last fields of a `msghdr`.
fn read_message(
    call: &Call,
    [parts, count, control, length]: [u64; 4],
) -> nix::Result<[Vec<u8>; 2]> {
    let mut memory = call.caller.memory();
    let parts: Vec<[u64; 2]> = match call.number {
        libc::SYS_sendto => vec![[call.args[1], call.args[2]]],
        _ if count > MOST_PARTS => return Err(Errno::EMSGSIZE),
        _ => (0..count)
            .map(|index| memory.words(parts.wrapping_add(16 * index)))
            .collect::<nix::Result<_>>()?,
    };
    let mut gather = |parts: &[[u64; 2]]| {
        let mut bytes = Vec::new();
        for [start, length] in parts {
            if *length > LONGEST_DATAGRAM - bytes.len() as u64 {
                return Err(Errno::EMSGSIZE);
            }
            bytes.extend(memory.bytes(*start, *length as usize)?);
        }
        Ok(bytes)
    };
    let message = [gather(&parts)?, gather(&[[control, length]])?];
    call.is_waiting().then_some(message).ok_or(Errno::ESRCH)
}

fn send_to(
    socket: &OwnedFd,
    to: SocketAddr,
    data: &[u8],
    control: &[u8],
    flags: i32,
) -> nix::Result<usize> {
    let to = SockaddrStorage::from(to);
    let mut part = libc::iovec {
        iov_base: data.as_ptr().cast_mut().cast(),
        iov_len: data.len(),
    };
    // SAFETY: the struct is plain integers and pointers, for which zero means none.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (to.as_ptr().cast_mut().cast(), to.len());
    (message.msg_iov, message.msg_iovlen) = (&mut part, 1);
    message.msg_control = control.as_ptr().cast_mut().cast();
    message.msg_controllen = control.len() as _;
    // Our buffers are gone after the call, so the kernel must copy them.
    let flags = (flags | libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL) & !libc::MSG_ZEROCOPY;
    // SAFETY: `message` describes buffers that outlive the call, and the kernel only reads them.
    let sent = unsafe { libc::sendmsg(socket.as_raw_fd(), &message, flags) };
    Errno::result(sent).map(isize::cast_unsigned)
}

/// What the call returns, having sent `length` bytes.
fn report(call: &Call, length: usize) -> nix::Result<usize> {
    if call.number != libc::SYS_sendmmsg {
        return Ok(length);
    }
    let memory = call.caller.open_memory().ok().filter(|_| call.is_waiting());
    let place = call.args[1].wrapping_add(SENT_LENGTH_OFFSET);
    let written = memory.and_then(|it| it.write_all_at(&(length as u32).to_ne_bytes(), place).ok());
    written.map(|()| 1).ok_or(Errno::EFAULT)
}
