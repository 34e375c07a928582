//! The limits that this process's cgroups, and those above them, put on memory and processes.

use std::path::Path;

use super::procfs::{field, number, read};
use crate::os::limit::{Level, Limit, Resource};

const MOUNT: &str = "/sys/fs/cgroup";
/// Version 1 writes a number above this for no limit.
const UNLIMITED: u64 = 1 << 62;

/// The controller (none in version 2), what it limits, and the files of its limit and its use.
const FILES: [(&str, Resource, &str, &str); 4] = [
    ("", Resource::Memory, "memory.max", "memory.current"),
    ("", Resource::Processes, "pids.max", "pids.current"),
    (
        "memory",
        Resource::Memory,
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
    ),
    ("pids", Resource::Processes, "pids.max", "pids.current"),
];

pub fn limits() -> Vec<Limit> {
    let mut limits = Vec::new();
    let memberships = read("/proc/self/cgroup");
    for (controller, resource, most, used) in FILES {
        let own = memberships.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            (controllers.split(',').any(|it| it == controller)).then_some(Path::new(group))
        });
        // A container may have its own group mounted as the top one.
        for group in own.unwrap_or(Path::new("")).ancestors() {
            let folder = Path::new(MOUNT).join(controller).join(group);
            let most = folder.join(most);
            if number(&most).is_none_or(|most| most >= UNLIMITED) {
                continue;
            }
            let is_memory = resource == Resource::Memory;
            let what = if is_memory { "memory" } else { "processes" };
            let name = format!("the {what} that {} allows", most.display());
            limits.push(Limit::new(resource, name, move || {
                let cache = if is_memory { file_cache(&folder) } else { 0 };
                let used = number(folder.join(used))?.saturating_sub(cache);
                Some(Level::of(number(&most)?, used))
            }));
        }
    }
    limits
}

/// It counts as used, but the kernel gives it up when memory is needed.
fn file_cache(folder: &Path) -> u64 {
    let stat = read(folder.join("memory.stat"));
    // In version 1, only the totals include the groups below.
    let bytes = |name| field(&stat, &format!("total_{name}")).or_else(|| field(&stat, name));
    let parts = ["active_file", "inactive_file", "slab_reclaimable"];
    parts.into_iter().filter_map(bytes).sum()
}
