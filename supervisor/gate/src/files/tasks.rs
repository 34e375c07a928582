//! What each running command has been answered.
//!
//! A command is a process group: agents start each in its own, and so does an interactive shell.
//! So a loop that runs `cp` 500 times is one command, and one question.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zapbox_sandbox::files::Actor;

use super::BULK_DELETE;

/// A group that has been quiet for this long is forgotten, before its id can be reused.
const MEMORY: Duration = Duration::from_secs(10 * 60);
/// The group of the agent itself lasts all session, so there an answer ends at the first pause.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Tasks {
    by_group: HashMap<u32, Task>,
    ended: Vec<u32>,
    /// The last thread that removed something, and whether its removals do not count.
    excused: Option<(u32, Instant, bool)>,
}

pub struct Task {
    last_seen: Instant,
    answers_last: Duration,
    answers: Vec<Answer>,
    /// The count of what it has destroyed starts again when the answer to that ends.
    is_count_over: bool,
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
            let ended = self.by_group.extract_if(|_, task| !is_current(task));
            self.ended.extend(ended.map(|(group, _)| group));
        }
        let task = self.by_group.entry(actor.group()).or_insert_with(|| Task {
            last_seen: Instant::now(),
            answers_last: if is_in_root_group(actor) {
                PAUSE
            } else {
                MEMORY
            },
            answers: Vec::new(),
            is_count_over: false,
            turn: Arc::default(),
        });
        task.last_seen = Instant::now();
        task
    }

    /// The commands whose losses count no longer.
    pub fn take_ended(&mut self, actor: &Actor) -> Vec<u32> {
        if std::mem::take(&mut self.of(actor).is_count_over) {
            self.ended.push(actor.group());
        }
        std::mem::take(&mut self.ended)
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
    fn forget_old_answers(&mut self) {
        let is_old = |answer: &mut Answer| answer.last_used.elapsed() >= self.answers_last;
        for old in self.answers.extract_if(.., is_old) {
            self.is_count_over |= old.rule == BULK_DELETE;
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
