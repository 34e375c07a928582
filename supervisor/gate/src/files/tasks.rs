//! What each running command has removed, and has been answered.
//!
//! A command is a process group: agents start each in its own, and so does an interactive shell.
//! So a loop that runs `cp` 500 times is one command, and one question.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zapbox_sandbox::files::{Actor, Change};

use super::{BULK_DELETE, MOST_REMOVED, is_folder};

/// A group that has been quiet for this long is forgotten, before its id can be reused.
const MEMORY: Duration = Duration::from_secs(10 * 60);
/// The group of the agent itself lasts all session, so there an answer ends at the first pause.
const PAUSE: Duration = Duration::from_secs(5);
/// Enough for the folders that hold [`MOST_REMOVED`] files, and some empty ones.
const MOST_LISTED: usize = 1000;

#[derive(Default)]
pub struct Tasks {
    by_group: HashMap<u32, Task>,
    /// The last thread that removed something, and whether its removals do not count.
    excused: Option<(u32, Instant, bool)>,
}

pub struct Task {
    last_seen: Instant,
    answers_last: Duration,
    answers: Vec<Answer>,
    files_removed: usize,
    removed: Vec<PathBuf>,
    turn: Arc<Mutex<()>>,
}

struct Answer {
    rule: String,
    reach: Option<PathBuf>,
    approved: bool,
    last_used: Instant,
}

impl Tasks {
    pub fn of(&mut self, actor: &Actor) -> &mut Task {
        let is_current =
            |task: &Task| task.last_seen.elapsed() < MEMORY || Arc::strong_count(&task.turn) > 1;
        if !self.by_group.get(&actor.group()).is_some_and(is_current) {
            self.by_group.retain(|_, task| is_current(task));
        }
        let task = self.by_group.entry(actor.group()).or_insert_with(|| Task {
            last_seen: Instant::now(),
            answers_last: if is_in_root_group(actor) {
                PAUSE
            } else {
                MEMORY
            },
            answers: Vec::new(),
            files_removed: 0,
            removed: Vec::new(),
            turn: Arc::default(),
        });
        task.last_seen = Instant::now();
        task
    }

    /// A name that is filled again was replaced, as `tar` does it, and is no loss.
    pub fn note_made(&mut self, actor: &Actor, path: &Path) {
        // Finding the group takes a system call, and most sessions have no task.
        if !self.by_group.is_empty()
            && let Some(task) = self.by_group.get_mut(&actor.group())
            && let Some(at) = (task.removed.iter()).position(|it| it.as_os_str() == path)
        {
            task.removed.swap_remove(at);
            task.files_removed = task.files_removed.saturating_sub(1);
        }
    }

    /// `find` reads the process tree, so its answer is kept while one thread goes on removing.
    pub fn is_excused(&mut self, actor: &Actor, find: impl FnOnce() -> bool) -> bool {
        let known = self.excused.filter(|(thread, when, _)| {
            *thread == actor.thread() && when.elapsed() < Duration::from_millis(100)
        });
        self.excused
            .insert(known.unwrap_or_else(|| (actor.thread(), Instant::now(), find())))
            .2
    }
}

impl Task {
    /// The count starts again when the answer to it ends, or every later removal would ask.
    pub fn files_removed(&mut self) -> usize {
        self.forget_old_answers();
        self.files_removed
    }

    fn forget_old_answers(&mut self) {
        let is_old = |answer: &mut Answer| answer.last_used.elapsed() >= self.answers_last;
        for old in self.answers.extract_if(.., is_old) {
            if old.rule == BULK_DELETE {
                self.files_removed = 0;
                self.removed.clear();
            }
        }
    }

    pub fn answer(&mut self, rule: &str, reach: Option<&Path>) -> Option<bool> {
        self.forget_old_answers();
        let answer = self
            .answers
            .iter_mut()
            .find(|answer| answer.rule == rule && answer.reach.as_deref() == reach)?;
        answer.last_used = Instant::now();
        Some(answer.approved)
    }

    pub fn record(&mut self, rule: &str, reach: Option<PathBuf>, approved: bool) {
        self.answers.push(Answer {
            rule: rule.to_owned(),
            reach,
            approved,
            last_used: Instant::now(),
        });
    }

    pub fn note_removed(&mut self, removed: &[&Change]) {
        self.files_removed += removed.iter().filter(|change| !is_folder(change)).count();
        // Past the limit the owner has said yes, and nothing will be put back.
        if self.files_removed > MOST_REMOVED {
            self.removed.clear();
        } else {
            let room = self.removed.len() < MOST_LISTED;
            self.removed.extend(
                removed
                    .iter()
                    .filter(|change| room || !is_folder(change))
                    .map(|change| change.path.clone()),
            );
        }
    }

    pub fn take_removed(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.removed)
    }

    pub fn turn(&self) -> Arc<Mutex<()>> {
        Arc::clone(&self.turn)
    }
}

pub fn is_in_root_group(actor: &Actor) -> bool {
    actor
        .lineage()
        .last()
        .is_none_or(|root| root.process.pid == actor.group())
}
