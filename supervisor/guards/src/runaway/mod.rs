//! `floor:runaway`: pauses a session that is about to use up a disk, the memory or the processes.

mod ask;
mod gauge;
mod share;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use zapbox_gate::GateHandle;
use zapbox_sandbox::Pause;
use zapbox_sandbox::resources::{self, Level, Limit, Resource};

use crate::machine::Scratch;
use gauge::Gauge;
use share::Snapshot;

/// How often to look whether the last thread of a resumed session can be let go.
const RESUMING: Duration = Duration::from_millis(10);
/// In bytes: enough for a few probes and their answers.
const ROOM_TO_ASK: usize = 1 << 20;

struct Watched {
    limit: Limit,
    gauge: Gauge,
    /// What the session used when a fall was last accounted for.
    before: Snapshot,
}

pub struct RunawayGuard {
    pub gate: GateHandle,
    pub scratch: Arc<Scratch>,
}

impl RunawayGuard {
    /// Watches the disks of `writable` and of `state`, the memory and the processes, for as long as the
    /// supervisor lives. Far from every limit, it only reads their levels.
    pub fn watch(&self, mut writable: Vec<PathBuf>, state: &Path) -> ! {
        let monitor = self.scratch.monitor;
        writable.push(state.into());
        let states_disk = fs::metadata(state).map(|it| Resource::Disk { device: it.dev() });
        let states_disk = states_disk.ok();
        let mut all = Vec::from_iter(resources::limits(writable).into_iter().filter_map(|limit| {
            Some(Watched {
                gauge: Gauge::new(limit.resource, (limit.level)()?),
                before: Snapshot::empty(self.scratch.session_start),
                limit,
            })
        }));
        let mut pause = Pause::of(monitor);
        let mut room_to_ask = None;
        loop {
            let mut sleep = gauge::LONGEST_SLEEP;
            for Watched {
                limit,
                gauge,
                before,
            } in &mut all
            {
                let Some(level) = (limit.level)() else {
                    continue;
                };
                sleep = sleep.min(gauge.safe_for(level));
                // Not if that would take much of what is left.
                let can_spare = gauge.is_near(level) && level.free > 4 * ROOM_TO_ASK as u64;
                if Some(limit.resource) == states_disk && can_spare && room_to_ask.is_none() {
                    room_to_ask = Some(set_room_aside(state));
                }
                if !gauge.needs_share(level) {
                    continue;
                }
                let now = Snapshot::take(monitor);
                // Again, so that the two are of the same moment.
                let level = (limit.level)().unwrap_or(level);
                let share = now.share_since(before, limit.resource, gauge.fall_to(level));
                if !gauge.account(level, share.amount) {
                    continue;
                }
                *before = now;
                if gauge.is_runaway(level) {
                    let free_room = || drop(room_to_ask.take());
                    self.ask_about_runaway(
                        &describe(limit, level),
                        share.largest,
                        &mut pause,
                        free_room,
                    );
                    gauge.allow((limit.level)().unwrap_or(level));
                }
            }
            thread::sleep(if pause.end() { sleep } else { RESUMING });
        }
    }
}

/// A file with no name, so closing it frees its room. It is random, since a disk may compress zeroes.
fn set_room_aside(state: &Path) -> io::Result<File> {
    let (mut file, mut block) = (tempfile::tempfile_in(state)?, [0; 4096]);
    for _ in 0..ROOM_TO_ASK / block.len() {
        getrandom::fill(&mut block).map_err(|_| io::ErrorKind::Other)?;
        file.write_all(&block)?;
    }
    Ok(file)
}

fn describe(limit: &Limit, Level { total, free }: Level) -> String {
    let left = match limit.resource {
        Resource::Processes => format!("{free} of {total}"),
        _ => format!("{} of {} MiB", free >> 20, total >> 20),
    };
    format!("{} ({left} left)", limit.name)
}
