//! How much disk, memory and processes are left, and what a session's processes use of them.

use std::collections::HashSet;
use std::fs::{self};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit};
use nix::sys::statvfs::statvfs;

pub use crate::os::limit::{Level, Limit, Resource, Usage};
use crate::{Process, os};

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
    disks.chain(os::machine_limits()).collect()
}

/// How many descriptors the supervisor may have. Each kind of work that holds some takes only a share.
pub fn descriptor_limit() -> usize {
    getrlimit(RLIMIT_NOFILE).map_or(0, |(soft, _)| soft.try_into().unwrap_or(usize::MAX))
}

/// Looks at every process of the machine. The monitor is listed last, since it collects orphans.
pub fn usage(monitor: u32) -> Vec<Usage> {
    let members = os::below(monitor).chain(Process::find(monitor));
    // The slow search comes first, so that all are read at nearly the same moment.
    let members = Vec::from_iter(members);
    members.into_iter().map(os::usage_of).collect()
}
