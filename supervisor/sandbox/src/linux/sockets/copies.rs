//! Our copies of the session's sockets, from `socket` until `connect` or `bind`.
//!
//! Nobody tells us when a socket is closed unused, so the oldest give way to the newest.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{SockType, getsockopt, sockopt};

use crate::resources::descriptor_limit;

const MOST_HELD: usize = 4096;
const MOST_REMEMBERED: usize = 4096;

/// By inode. The kernel numbers sockets upwards, so the first is about the oldest.
pub struct Copies {
    room: usize,
    held: BTreeMap<u64, OwnedFd>,
    /// Some programs call `connect` again to learn whether it is done.
    connected: BTreeMap<u64, ()>,
}

impl Default for Copies {
    /// Takes at most a quarter of the descriptors that the supervisor may have.
    fn default() -> Copies {
        Copies {
            room: (descriptor_limit() / 4).clamp(1, MOST_HELD),
            held: BTreeMap::new(),
            connected: BTreeMap::new(),
        }
    }
}

impl Copies {
    pub fn knows(&self, inode: u64) -> bool {
        self.held.contains_key(&inode) || self.is_connected(inode)
    }

    pub fn keep(&mut self, inode: u64, socket: OwnedFd) {
        insert(&mut self.held, inode, socket, self.room);
    }

    /// A datagram socket is often bound and then connected, and cannot be replaced.
    pub fn release(&mut self, inode: u64) {
        if !self.held.get(&inode).is_some_and(is_datagram) {
            self.held.remove(&inode);
        }
    }

    /// `None` if the copy has been given up.
    pub fn take(&mut self, inode: u64) -> nix::Result<Option<OwnedFd>> {
        match self.held.remove(&inode) {
            None if self.is_connected(inode) => Err(Errno::EISCONN),
            copy => Ok(copy),
        }
    }

    pub fn is_connected(&self, inode: u64) -> bool {
        self.connected.contains_key(&inode)
    }

    /// A socket that has failed holds nothing, and may try again.
    pub fn after_connect(&mut self, inode: u64, copy: OwnedFd, outcome: nix::Result<()>) {
        let has_failed = || {
            let mut watched = [PollFd::new(copy.as_fd(), PollFlags::empty())];
            poll(&mut watched, PollTimeout::ZERO).is_ok()
                && (watched[0].revents()).is_some_and(|it| it.contains(PollFlags::POLLERR))
        };
        match outcome {
            Ok(()) | Err(Errno::EISCONN | Errno::EALREADY | Errno::EINPROGRESS)
                if !has_failed() && !is_datagram(&copy) =>
            {
                insert(&mut self.connected, inode, (), MOST_REMEMBERED)
            }
            _ => self.keep(inode, copy),
        }
    }
}

pub fn is_datagram(socket: &OwnedFd) -> bool {
    getsockopt(socket, sockopt::SockType) == Ok(SockType::Datagram)
}

fn insert<T>(map: &mut BTreeMap<u64, T>, inode: u64, value: T, most: usize) {
    if map.len() >= most {
        map.pop_first();
    }
    map.insert(inode, value);
}
