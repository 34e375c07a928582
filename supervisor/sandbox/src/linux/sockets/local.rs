//! Which unix sockets are the session's own, for kernels whose Landlock cannot tell.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;

use crate::linux::caller::Caller;
use crate::linux::lock;
use crate::linux::resolve::{Start, link_to, location, resolve};

/// How far the clock that stamps files may lag.
const TICK: Duration = Duration::from_millis(10);
/// The kernel makes the file right after we have let `bind` proceed. One that is born later is
/// another program's, which has taken the same name.
const BIND_TAKES: Duration = Duration::from_secs(5);

/// Whether the session may make a socket at a path.
pub type MayBind = Box<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct LocalSockets {
    opened: Vec<PathBuf>,
    may_bind: MayBind,
    /// When the session began to bind each path.
    paths: Mutex<HashMap<PathBuf, SystemTime>>,
    /// The inode of the socket that it bound to each abstract name.
    names: Mutex<HashMap<Vec<u8>, u64>>,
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
            paths: Mutex::default(),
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
            lock(&self.paths).insert(real, SystemTime::now());
        }
    }

    pub fn note_abstract(&self, name: Vec<u8>, inode: u64) {
        let mut names = lock(&self.names);
        // A second bind of a name that the session holds is about to fail.
        if !names
            .get(&name)
            .is_some_and(|holder| holders(&name).contains(holder))
        {
            names.insert(name, inode);
        }
    }

    /// Pins the socket that `path` names, if the session may connect to it.
    pub fn admit_path(&self, caller: Caller, path: &Path) -> Result<OwnedFd, Refused> {
        let pin = resolve(caller, Start::Callers(libc::AT_FDCWD), path).map_err(Refused::Failed)?;
        let real = location(pin.as_fd()).map_err(Refused::Failed)?;
        let status = fs::metadata(link_to(pin.as_fd()))
            .ok()
            .filter(|status| status.file_type().is_socket());
        let status = status.ok_or(Refused::Failed(Errno::ECONNREFUSED))?;
        let born =
            crate::born(link_to(pin.as_fd()).as_ref(), &status).or_else(|| status.modified().ok());
        let is_own = |bound: &SystemTime| {
            born.is_some_and(|born| (*bound - TICK..*bound + BIND_TAKES).contains(&born))
        };
        if self.opened.iter().any(|opened| real.starts_with(opened))
            || lock(&self.paths).get(&real).is_some_and(is_own)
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
    const ACCEPTS: &[u8] = b"00010000";
    let shown: Vec<u8> = [0]
        .iter()
        .chain(name)
        .map(|byte| if *byte == 0 { b'@' } else { *byte })
        .collect();
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let holder = |line: &[u8]| {
        let head = line.strip_suffix(&shown[..])?.strip_suffix(b" ")?;
        let fields: Vec<&[u8]> = head
            .split(|byte| *byte == b' ')
            .filter(|field| !field.is_empty())
            .collect();
        let [_, _, _, ACCEPTS, _, _, inode] = fields[..] else {
            return None;
        };
        str::from_utf8(inode).ok()?.parse().ok()
    };
    table
        .split(|byte| *byte == b'\n')
        .filter_map(holder)
        .collect()
}
