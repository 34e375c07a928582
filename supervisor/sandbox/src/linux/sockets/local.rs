//! Which unix sockets are the session's own, for kernels whose Landlock cannot tell.

use std::collections::HashSet;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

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

pub struct LocalSockets {
    opened: Vec<PathBuf>,
    may_bind: MayBind,
    paths: Binds,
    /// The inode of the socket that the session bound to each abstract name.
    names: Mutex<SweptMap<Vec<u8>, u64>>,
}

pub enum Refused {
    Failed(Errno),
    Outside(PathBuf),
}

impl Refused {
    pub fn outside(self) -> Option<PathBuf> {
        match self {
            Refused::Outside(path) => Some(path),
            Refused::Failed(_) => None,
        }
    }
}

impl LocalSockets {
    pub fn new(opened: Vec<PathBuf>, may_bind: MayBind) -> LocalSockets {
        LocalSockets {
            opened,
            may_bind,
            paths: Binds::default(),
            names: Mutex::default(),
        }
    }

    pub fn note_path(&self, caller: Caller, path: &Path) {
        let folder = path
            .parent()
            .and_then(|folder| resolve(caller, Start::Callers(libc::AT_FDCWD), folder).ok());
        let real =
            folder.and_then(|folder| Some(location(folder.as_fd()).ok()?.join(path.file_name()?)));
        // A bind that is about to be refused must not claim the name for whoever takes it next.
        if let Some(real) =
            real.filter(|real| (self.may_bind)(real) && real.symlink_metadata().is_err())
        {
            self.paths.note(&real);
        }
    }

    pub fn note_abstract(&self, name: Vec<u8>, inode: u64) {
        let mut names = lock(&self.names);
        // A second bind of a name that the session holds is about to fail.
        if !names
            .get(&name)
            .is_some_and(|holder| holders(&name).contains(holder))
        {
            names.insert(name, inode, || {
                let open: Option<HashSet<u64>> = fs::read(TABLE)
                    .ok()
                    .map(|table| rows(&table).map(|row| row.inode).collect());
                move |_: &Vec<u8>, inode: &u64| {
                    open.as_ref().is_none_or(|open| open.contains(inode))
                }
            });
        }
    }

    /// Pins the socket that `path` names, if the session may connect to it.
    pub fn admit_path(&self, caller: Caller, path: &Path) -> Result<OwnedFd, Refused> {
        let pin = resolve(caller, Start::Callers(libc::AT_FDCWD), path).map_err(Refused::Failed)?;
        let real = location(pin.as_fd()).map_err(Refused::Failed)?;
        let link = link_to(pin.as_fd());
        let birth = fs::metadata(&link)
            .ok()
            .and_then(|status| Birth::of(&link, &status));
        let birth = birth.ok_or(Refused::Failed(Errno::ECONNREFUSED))?;
        if self.opened.iter().any(|opened| real.starts_with(opened))
            || self.paths.made(&real, birth)
        {
            Ok(pin)
        } else {
            Err(Refused::Outside(real))
        }
    }

    pub fn admit_abstract(&self, name: &[u8]) -> nix::Result<()> {
        match &holders(name)[..] {
            [] => Err(Errno::ECONNREFUSED),
            holders
                if lock(&self.names)
                    .get(name)
                    .is_some_and(|own| holders.iter().all(|holder| holder == own)) =>
            {
                Ok(())
            }
            _ => Err(Errno::EPERM),
        }
    }
}

/// The inodes of the sockets that listen on an abstract name. The table shows each NUL as `@`.
fn holders(name: &[u8]) -> Vec<u64> {
    let shown: Vec<u8> = [0]
        .iter()
        .chain(name)
        .map(|byte| if *byte == 0 { b'@' } else { *byte })
        .collect();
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
