//! `floor:runaway`: pauses a session that is about to use up a disk, the memory or the processes.

mod gauge;
mod share;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use zapbox_base::Shown;
use zapbox_gate::{GateHandle, Question, RawAction};
use zapbox_policy::RuleId;
use zapbox_sandbox::resources::{self, Level, Limit, Resource};
use zapbox_sandbox::{Pause, Process};
use zapbox_store::Kind;

use crate::machine::Scratch;
use gauge::Gauge;
use share::Snapshot;

/// How often to look whether the last thread of a resumed session can be let go.
const RESUMING: Duration = Duration::from_millis(10);
/// In bytes: enough for a few probes and their answers.
const ROOM_TO_ASK: usize = 1 << 20;
/// The program is there to be recognised, so a long command line is cut.
const MOST_WORDS: usize = 20;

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
        // Each limit, with what the session used when its fall was last accounted for.
        let mut all = Vec::from_iter(resources::limits(writable).into_iter().filter_map(|limit| {
            let gauge = Gauge::new(limit.resource, (limit.level)()?);
            Some((limit, gauge, Snapshot::empty(self.scratch.session_start)))
        }));
        let mut pause = Pause::of(monitor);
        let mut room_to_ask = None;
        loop {
            let mut sleep = gauge::LONGEST_SLEEP;
            for (limit, gauge, before) in &mut all {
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
                    self.ask(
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

    /// Returns once the session may go on, and the caller then ends the pause. `what` is running out, and is not escaped.
    fn ask(
        &self,
        what: &str,
        culprit: Option<Process>,
        pause: &mut Pause,
        free_room: impl FnOnce(),
    ) {
        let (project, escaped) = (self.gate.project(), Shown::text(what.as_ref()).to_string());
        let ruling = (self.gate.policy()).effect(RuleId::RUNAWAY, &escaped, project);
        let argv = culprit.map(|it| it.argv()).filter(|argv| !argv.is_empty());
        let mut argv = argv.unwrap_or_else(|| vec!["[a program that has ended]".into()]);
        let remark = ["#".into(), format!("about to use up {what}").into()];
        let action = RawAction::words(Kind::Command, [&argv[..], &remark].concat());
        if argv.len() > MOST_WORDS {
            argv.splice(MOST_WORDS.., ["...".into()]);
        }
        let cwd = culprit.and_then(|it| it.cwd()).unwrap_or(project.into());
        let question = Question {
            rulings: vec![ruling],
            // A list of probes shows no reason, so this says it too.
            shown: Shown::text(format!("use up {what}").as_ref())
                .followed_by(", by ", &Shown::command(&argv)),
            action,
            is_recorded: true,
            cwd: &cwd,
        };
        let pause = RefCell::new(pause);
        let begin = || {
            pause.borrow_mut().begin();
            // Only now, or the session would take this room too.
            free_room();
        };
        // Each look at the session keeps it paused.
        let keep_paused = || {
            pause.borrow_mut().maintain();
            true
        };
        (self.gate).pause_until_approved(&question, begin, &(keep_paused, |_: &str| {}));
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
