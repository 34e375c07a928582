//! Things that can run out, and what a process uses of them.

use std::fs::Metadata;

use rustix::process::{self, getrlimit, getuid};

use crate::Process;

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

/// `ulimit -u`, which does not bind root. `count` is given the limit, and returns what counts towards it.
pub(crate) fn user_limit(count: fn(u64) -> Option<u64>) -> Option<Limit> {
    let most = getrlimit(process::Resource::Nproc).current?;
    let level = move || Some(Level::of(most, count(most)?));
    let name = "the processes that `ulimit -u` allows";
    (!getuid().is_root()).then(|| Limit::new(Resource::Processes, name, level))
}
