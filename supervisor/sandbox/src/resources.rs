//! How much disk, memory and processes are left, and what a session's processes use of them.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::sys::statvfs::statvfs;
use nix::unistd::getuid;

use crate::{Process, platform};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Disk { device: u64 },
    Memory,
    Processes,
}

/// In bytes, or in threads.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub total: u64,
    pub free: u64,
}

impl Level {
    pub(crate) fn of(total: u64, used: u64) -> Level {
        let free = total.saturating_sub(used);
        Level { total, free }
    }
}

/// Something that can run out.
pub struct Limit {
    pub resource: Resource,
    /// Such as "the machine's memory". It may hold a path, which is not escaped.
    pub name: String,
    /// Costs a few system calls. `None` if it cannot be read just now.
    pub level: Box<dyn Fn() -> Option<Level>>,
}

impl Limit {
    pub(crate) fn new(
        resource: Resource,
        name: impl Into<String>,
        level: impl Fn() -> Option<Level> + 'static,
    ) -> Limit {
        Limit {
            resource,
            name: name.into(),
            level: Box::new(level),
        }
    }
}

/// What one process uses.
pub struct Usage {
    pub process: Process,
    pub threads: u64,
    /// In bytes, without what is only a copy of a file.
    pub memory: u64,
    /// The bytes that it and the children that it has collected have written: to disks, and to
    /// anything at all. Some file systems, such as tmpfs, show only in the second.
    pub written: [u64; 2],
    /// The files that it has open for writing.
    pub files: Vec<Metadata>,
}

/// The disks of these paths, and each limit on memory and processes that binds this process.
pub fn limits(paths: Vec<PathBuf>) -> Vec<Limit> {
    let mut devices = HashSet::new();
    let disks = paths.into_iter().filter_map(|path| {
        let device = fs::metadata(&path).ok()?.dev();
        let name = format!("the disk that holds {}", path.display());
        // The fields are narrower on macOS.
        #[allow(clippy::useless_conversion)]
        let level = move || {
            let disk = statvfs(&path).ok()?;
            let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size());
            let (total, free) = (bytes(disk.blocks()), bytes(disk.blocks_available()));
            (total > 0).then_some(Level { total, free })
        };
        (devices.insert(device)).then(|| Limit::new(Resource::Disk { device }, name, level))
    });
    disks.chain(platform::machine_limits()).collect()
}

/// `ulimit -u`, which does not bind root. `count` is given the limit, and returns what counts towards it.
pub(crate) fn user_limit(count: fn(u64) -> Option<u64>) -> Option<Limit> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: the call fills one `rlimit`, or leaves it as it is. nix has no name for this limit on macOS.
    unsafe { libc::getrlimit(libc::RLIMIT_NPROC, &mut limit) };
    let most = limit.rlim_cur;
    let level = move || Some(Level::of(most, count(most)?));
    (most != libc::RLIM_INFINITY && !getuid().is_root()).then(|| {
        Limit::new(
            Resource::Processes,
            "the processes that `ulimit -u` allows",
            level,
        )
    })
}

/// Looks at every process of the machine. The monitor is listed last, since it collects orphans.
pub fn usage(monitor: u32) -> Vec<Usage> {
    let members = platform::below(monitor).chain(Process::find(monitor));
    // The slow search comes first, so that all are read at nearly the same moment.
    Vec::from_iter(members)
        .into_iter()
        .map(platform::usage_of)
        .collect()
}
