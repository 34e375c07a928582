//! Who is behind a connection that the supervisor did not make, as with `--net open`.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::Process;
use crate::files::Actor;
use crate::linux::caller::Caller;

/// The process under `monitor` that holds the IPv4 connection `from` one address `to` another.
/// Far slower than [`super::Peers::who_connected`], since it searches `/proc`.
pub fn holder_of(from: SocketAddr, to: SocketAddr, monitor: u32) -> Option<Actor> {
    let ends = [as_listed(from)?, as_listed(to)?];
    let table = fs::read_to_string("/proc/net/tcp").ok()?;
    let link = table.lines().find_map(|row| {
        let fields: Vec<&str> = row.split_whitespace().collect();
        let inode = fields
            .get(9)
            .filter(|inode| fields[1..3] == ends && **inode != "0")?;
        Some(PathBuf::from(format!("socket:[{inode}]")))
    })?;
    let holds = |process: &Process| {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", process.pid));
        let mut descriptors = descriptors.into_iter().flatten().flatten();
        descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == link))
    };
    let root = Process::find(monitor).ok()?;
    let is_inside = |process: &Process| {
        process.started >= root.started && process.lineage().any(|above| above == root)
    };
    let holder = Process::all().filter(is_inside).find(holds)?;
    Some(Actor::new(Caller::new(holder.pid), monitor))
}

fn as_listed(address: SocketAddr) -> Option<String> {
    let SocketAddr::V4(address) = address else {
        return None;
    };
    Some(format!(
        "{:08X}:{:04X}",
        u32::from_ne_bytes(address.ip().octets()),
        address.port()
    ))
}
