//! Which unix sockets are the session's own: for kernels whose Landlock cannot tell, and to ask about the others.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use nix::errno::Errno;

use crate::linux::binds::{Binds, Birth};
use crate::linux::caller::Caller;
use crate::linux::lock;
use crate::linux::pinned::{link_to, location};
use crate::linux::resolve::{Start, resolve};
use crate::linux::swept_map::SweptMap;

/// Every unix socket that is open on this machine.
const TABLE: &str = "/proc/net/unix";

/// Whether the session may make a socket at a path.
pub type MayBind = Box<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct NamedSocket {
    pub pin: OwnedFd,
    pub real: PathBuf,
    /// It is the session's, or was opened to it at the start.
    pub is_open: bool,
    /// Only Landlock can tell.
    pub may_be_own: bool,
}

impl NamedSocket {
    /// Whether its server has gone. A datagram socket's `connect` tells, and the server notices nothing.
    pub fn is_stale(&self) -> bool {
        let tried = UnixDatagram::unbound().and_then(|it| it.connect(link_to(self.pin.as_fd())));
        tried.is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
    }
}

pub struct LocalSockets {
    opened: Vec<PathBuf>,
    may_bind: MayBind,
    paths: Binds,
    /// The inode of the socket that the session bound to each abstract name.
    names: Mutex<SweptMap<Vec<u8>, u64>>,
}

impl LocalSockets {
    /// `opened` are the outside unix sockets that the session may reach.
    pub fn new(opened: Vec<PathBuf>, may_bind: MayBind) -> LocalSockets {
        LocalSockets {
            opened,
            may_bind,
            paths: Binds::default(),
            names: Mutex::default(),
        }
    }

    pub fn note_path(&self, caller: Caller, path: &Path) {
        // A bind that is about to be refused must not claim the name for whoever takes it next.
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name())
            && let Ok(folder) = resolve(caller, Start::Callers(libc::AT_FDCWD), folder)
            && let Ok(real) = location(folder.as_fd()).map(|folder| folder.join(name))
            && (self.may_bind)(&real)
            && real.symlink_metadata().is_err()
        {
            self.paths.note(&real);
        }
    }

    pub fn note_abstract(&self, name: Vec<u8>, inode: u64) {
        let mut names = lock(&self.names);
        // A second bind of a name that the session holds is about to fail.
        if (names.get(&name)).is_some_and(|holder| holders(&name).contains(holder)) {
            return;
        }
        names.insert(name, inode, || {
            let inodes = |table: Vec<u8>| rows(&table).map(|row| row.inode).collect();
            let open: Option<HashSet<u64>> = fs::read(TABLE).ok().map(inodes);
            move |_: &Vec<u8>, inode: &u64| open.as_ref().is_none_or(|open| open.contains(inode))
        });
    }

    pub fn find(&self, caller: Caller, path: &Path) -> nix::Result<NamedSocket> {
        let pin = resolve(caller, Start::Callers(libc::AT_FDCWD), path)?;
        let (real, link) = (location(pin.as_fd())?, link_to(pin.as_fd()));
        let status = fs::metadata(&link).map_err(|_| Errno::ECONNREFUSED)?;
        let birth = Birth::of(&link, &status).ok_or(Errno::ECONNREFUSED)?;
        let is_opened = self.opened.iter().any(|it| real.starts_with(it));
        Ok(NamedSocket {
            is_open: is_opened || self.paths.made(&real, birth),
            may_be_own: (self.may_bind)(&real) && self.paths.may_have_made(birth),
            pin,
            real,
        })
    }

    pub fn admit_abstract(&self, name: &[u8]) -> nix::Result<()> {
        let holders = holders(name);
        match lock(&self.names).get(name) {
            _ if holders.is_empty() => Err(Errno::ECONNREFUSED),
            Some(own) if holders.iter().all(|holder| holder == own) => Ok(()),
            _ => Err(Errno::EPERM),
        }
    }
}

/// The inodes of the sockets that listen on an abstract name. The table shows each NUL as `@`.
fn holders(name: &[u8]) -> Vec<u64> {
    let as_shown = |byte: &u8| if *byte == 0 { b'@' } else { *byte };
    let shown: Vec<u8> = [0].iter().chain(name).map(as_shown).collect();
    let table = fs::read(TABLE).unwrap_or_default();
    rows(&table)
        .filter(|row| row.listens && row.name == shown)
        .map(|row| row.inode)
        .collect()
}

struct Row<'a> {
    listens: bool,
    inode: u64,
    name: &'a [u8],
}

fn rows(table: &[u8]) -> impl Iterator<Item = Row<'_>> {
    const ACCEPTS: &[u8] = b"00010000";
    table.split(|byte| *byte == b'\n').filter_map(|mut rest| {
        // The inode is padded, and the name that follows it may hold spaces.
        let [_, _, _, flags, _, _, inode] = [(); 7].map(|()| {
            let mut parts = rest.trim_ascii_start().splitn(2, |byte| *byte == b' ');
            let field = parts.next().unwrap_or_default();
            rest = parts.next().unwrap_or_default();
            field
        });
        Some(Row {
            listens: flags == ACCEPTS,
            inode: str::from_utf8(inode).ok()?.parse().ok()?,
            name: rest,
        })
    })
}
