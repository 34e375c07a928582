//! What `/proc` says about memory, processes and writing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::getuid;

use super::cgroups;
use super::procfs::{field, number, read};
use crate::Process;
use crate::os::limit::{Level, Limit, Resource, Usage, user_limit};

pub fn machine_limits() -> Vec<Limit> {
    let memory = || {
        let info = read("/proc/meminfo");
        let bytes = |memory, swap| Some((field(&info, memory)? + field(&info, swap)?) << 10);
        Some(Level {
            total: bytes("MemTotal:", "SwapTotal:")?,
            free: bytes("MemAvailable:", "SwapFree:")?,
        })
    };
    let most = ["/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"];
    let most = most.into_iter().filter_map(number).min();
    let processes = move || Some(Level::of(most?, all_threads()?));
    let mut limits = vec![
        Limit::new(Resource::Memory, "the machine's memory", memory),
        Limit::new(Resource::Processes, "the machine's processes", processes),
    ];
    limits.extend(user_limit(users_threads));
    limits.extend(cgroups::limits());
    limits
}

fn all_threads() -> Option<u64> {
    read("/proc/loadavg").split([' ', '/']).nth(4)?.parse().ok()
}

/// Far from the limit, the machine's count stands in for the user's, which takes a search.
fn users_threads(limit: u64) -> Option<u64> {
    all_threads().filter(|all| *all < limit / 2).or_else(|| {
        let user = getuid().as_raw();
        let entries = fs::read_dir("/proc").ok()?.flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let own = pids.filter_map(task_folder).filter(|it| it.uid() == user);
        Some(own.map(threads_in).sum())
    })
}

fn task_folder(pid: u32) -> Option<fs::Metadata> {
    fs::metadata(format!("/proc/{pid}/task")).ok()
}

/// A folder has two links, and one for each folder in it.
fn threads_in(task_folder: fs::Metadata) -> u64 {
    task_folder.nlink().saturating_sub(2)
}

pub fn usage_of(process: Process) -> Usage {
    let folder = Path::new("/proc").join(process.pid.to_string());
    let (status, io) = (read(folder.join("status")), read(folder.join("io")));
    let memory = ["RssAnon:", "RssShmem:", "VmSwap:"].map(|name| field(&status, name));
    let descriptors = fs::read_dir(folder.join("fd"))
        .into_iter()
        .flatten()
        .flatten();
    // The link's own mode says how the file was opened.
    let files = descriptors
        .filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0))
        .filter_map(|link| fs::metadata(link.path()).ok().filter(fs::Metadata::is_file));
    Usage {
        process,
        threads: task_folder(process.pid).map_or(0, threads_in),
        memory: memory.into_iter().flatten().sum::<u64>() << 10,
        written: ["write_bytes:", "wchar:"].map(|name| field(&io, name).unwrap_or(0)),
        files: files.collect(),
    }
}
