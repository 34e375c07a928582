//! How much of a fall in a resource was the session's doing, and which program's most of all.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use zapbox_sandbox::Process;
use zapbox_sandbox::resources::{self, Resource, Usage};

/// The kernel counts what a process writes, but not where. A count of more than this many times
/// the fall is of writes that went elsewhere, such as to a pipe or another disk.
const MOST_WRITTEN: u64 = 4;

/// What the session's processes used at one moment.
pub struct Snapshot {
    time: SystemTime,
    /// The monitor is the last.
    processes: Vec<Usage>,
}

#[derive(Default)]
pub struct Share {
    pub amount: u64,
    pub largest: Option<Process>,
}

impl Snapshot {
    pub fn empty(time: SystemTime) -> Snapshot {
        let processes = Vec::new();
        Snapshot { time, processes }
    }

    pub fn take(monitor: u32) -> Snapshot {
        Snapshot {
            time: SystemTime::now(),
            processes: resources::usage(monitor),
        }
    }

    pub fn share_since(&self, before: &Snapshot, resource: Resource, fall: u64) -> Share {
        match resource {
            Resource::Memory => self.growth(before, |usage| usage.memory),
            Resource::Processes => Share {
                largest: self.busiest_parent(),
                ..self.growth(before, |usage| usage.threads)
            },
            Resource::Disk { device } => {
                let counts = [0, 1].map(|count| self.growth(before, |usage| usage.written[count]));
                let counts = counts
                    .into_iter()
                    .filter(|it| it.amount / MOST_WRITTEN <= fall);
                // Open files are the surer evidence, and the last of equals wins.
                let all = counts.chain([self.growth_of_open_files(before, device)]);
                all.max_by_key(|it| it.amount.min(fall)).unwrap_or_default()
            }
        }
    }

    /// Those that the owner would recognise: all but the monitor.
    fn programs(&self) -> impl Iterator<Item = &Usage> {
        self.processes.iter().rev().skip(1)
    }

    fn growth(&self, before: &Snapshot, amount: impl Fn(&Usage) -> u64) -> Share {
        let earlier: HashMap<u32, u64> = (before.processes.iter())
            .map(|usage| (usage.process.pid, amount(usage)))
            .collect();
        let grown = |usage: &&Usage| {
            amount(usage).saturating_sub(*earlier.get(&usage.process.pid).unwrap_or(&0))
        };
        let total: u64 = self.processes.iter().map(&amount).sum();
        Share {
            amount: total.saturating_sub(earlier.values().sum()),
            largest: self.programs().max_by_key(grown).map(|it| it.process),
        }
    }

    /// This also sees room that was taken with no write, as by `fallocate`.
    fn growth_of_open_files(&self, before: &Snapshot, device: u64) -> Share {
        let earlier = before.open_files(device);
        let files = self.open_files(device).into_iter();
        let grown = Vec::from_iter(files.filter_map(|(inode, (file, process))| {
            let is_new = file.created().is_ok_and(|born| born >= before.time);
            let had = earlier.get(&inode).map(|(file, _)| file.blocks());
            let blocks = file.blocks().saturating_sub(had.or(is_new.then_some(0))?);
            Some((blocks * 512, process))
        }));
        Share {
            amount: grown.iter().map(|(bytes, _)| bytes).sum(),
            largest: grown.iter().max_by_key(|it| it.0).map(|it| it.1),
        }
    }

    /// By inode. Of the processes that share a file, the last is kept: a command, not its shell.
    fn open_files(&self, device: u64) -> HashMap<u64, (&Metadata, Process)> {
        let all = self.processes.iter().flat_map(|usage| {
            let files = usage.files.iter().filter(|file| file.dev() == device);
            files.map(|file| (file.ino(), (file, usage.process)))
        });
        all.collect()
    }

    /// The one with the most threads and children.
    fn busiest_parent(&self) -> Option<Process> {
        let mut children = HashMap::<u32, u64>::new();
        for usage in &self.processes {
            *children.entry(usage.process.parent).or_default() += 1;
        }
        let count = |it: &&Usage| it.threads + children.get(&it.process.pid).unwrap_or(&0);
        self.programs().max_by_key(count).map(|it| it.process)
    }
}
