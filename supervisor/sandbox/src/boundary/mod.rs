//! Where a session may read and write, whichever kernel holds it to that.

pub mod guarded;

use std::path::PathBuf;

use crate::files::Brokering;
use crate::sockets::Network;

/// Where a session may read and write. Every path is absolute, with its links resolved.
#[derive(Clone, Debug, Default)]
pub struct Boundary {
    pub write: Vec<PathBuf>,
    /// What may be read besides `write`. `None` is everything.
    pub readable: Option<Vec<PathBuf>>,
    /// Closed to reading although they lie in something readable. What is readable below one stays so.
    pub closed: Vec<PathBuf>,
    /// Unreadable whatever the owner answers, and whether or not they exist yet.
    pub hidden: Vec<PathBuf>,
    /// Readable although they lie below a hidden path.
    pub opened: Vec<PathBuf>,
    /// The only part of `/dev` that opens.
    pub devices: Vec<PathBuf>,
    /// Sockets made outside the session that it may connect to.
    pub sockets: Vec<PathBuf>,
    /// Without it, all of `write` is directly writable.
    pub brokering: Option<Brokering>,
    pub network: Network,
    /// Only for Seatbelt, which has no broker to ask: what stays read-only inside `write`.
    pub read_only: Vec<guarded::Guarded>,
    /// Only for Seatbelt, which cannot mask: files that are closed although they lie in `write` or `readable`.
    pub unreadable: Vec<guarded::Guarded>,
    /// What that leaves open after all: by name, and by path with all below it.
    pub samples: Vec<guarded::Guarded>,
    pub spared: Vec<PathBuf>,
    /// Only for Seatbelt: the folders in which every socket is the session's own.
    pub own_sockets: Vec<PathBuf>,
    /// Only for Seatbelt: the loopback ports that the owner has allowed. `None` is every port.
    pub local_ports: Vec<Option<u16>>,
}
