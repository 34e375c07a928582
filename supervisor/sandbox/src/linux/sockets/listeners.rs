//! The TCP and UDP sockets that listen on this machine, from the kernel's sock_diag interface.

use std::net::IpAddr;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const LISTEN_STATE: u32 = 1 << 10;
/// Bound and not yet listening. Before Linux 6.8 the kernel lists none of these.
const BOUND_STATE: u32 = 1 << 13;
const HEADER: usize = 16;

pub struct Listener {
    pub ip: IpAddr,
    pub inode: u64,
}

/// A protocol, and the states in which its sockets count.
#[derive(Clone, Copy)]
pub struct Kind(i32, u32);
pub const TCP: Kind = Kind(libc::IPPROTO_TCP, LISTEN_STATE);
pub const UDP: Kind = Kind(libc::IPPROTO_UDP, u32::MAX);

/// Those on `port`, over IPv4 and IPv6.
pub fn on(kind: Kind, port: u16) -> nix::Result<Vec<Listener>> {
    list(kind, Some(port))
}

/// Those on any port, and the bound sockets that may yet listen.
pub fn present_and_future() -> nix::Result<Vec<Listener>> {
    let mut all = list(Kind(libc::IPPROTO_TCP, LISTEN_STATE | BOUND_STATE), None)?;
    all.extend(list(UDP, None).unwrap_or_default());
    Ok(all)
}

fn list(kind: Kind, port: Option<u16>) -> nix::Result<Vec<Listener>> {
    let kernel = socket(
        AddressFamily::Netlink,
        SockType::Raw,
        SockFlag::SOCK_CLOEXEC,
        SockProtocol::NetlinkSockDiag,
    )?;
    let mut found = Vec::new();
    let mut buffer = vec![0; 32 << 10];
    for family in [libc::AF_INET, libc::AF_INET6] {
        send(
            kernel.as_raw_fd(),
            &request(family as u8, kind, port.unwrap_or(0)),
            MsgFlags::empty(),
        )?;
        loop {
            let length = recv(kernel.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
            if read_replies(&buffer[..length], port, &mut found).ok_or(Errno::EPROTO)? {
                break;
            }
        }
    }
    Ok(found)
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn request(family: u8, Kind(protocol, states): Kind, port: u16) -> [u8; 72] {
    let mut message = [0; 72];
    message[..4].copy_from_slice(&72u32.to_ne_bytes());
    message[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    message[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    message[16..18].copy_from_slice(&[family, protocol as u8]);
    message[20..24].copy_from_slice(&states.to_ne_bytes());
    message[24..26].copy_from_slice(&port.to_be_bytes());
    message
}

/// Reads `inet_diag_msg` replies. Returns whether the last has come, or `None` for an error.
fn read_replies(mut replies: &[u8], port: Option<u16>, found: &mut Vec<Listener>) -> Option<bool> {
    while !replies.is_empty() {
        let length = u32::from_ne_bytes(*replies.first_chunk()?) as usize;
        let body = replies.get(HEADER..length)?;
        match u16::from_ne_bytes(*replies[4..].first_chunk()?) {
            SOCK_DIAG_BY_FAMILY
                if port.is_some_and(|port| body.get(4..6) != Some(&port.to_be_bytes()[..])) => {}
            SOCK_DIAG_BY_FAMILY => {
                let source = body.get(8..)?;
                let ip = if i32::from(body[0]) == libc::AF_INET {
                    IpAddr::from(*source.first_chunk::<4>()?)
                } else {
                    IpAddr::from(*source.first_chunk::<16>()?)
                };
                found.push(Listener {
                    ip,
                    inode: u32::from_ne_bytes(*body.get(68..)?.first_chunk()?).into(),
                });
            }
            kind => {
                return (i32::from(kind) == libc::NLMSG_DONE
                    && body.first_chunk() == Some(&[0; 4]))
                .then_some(true);
            }
        }
        replies = replies
            .get(length.next_multiple_of(4)..)
            .unwrap_or_default();
    }
    Some(false)
}
