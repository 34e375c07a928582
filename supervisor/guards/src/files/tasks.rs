//! What the file guard keeps about each running command, besides its grants.
//!
//! A command is a process group: agents start each in its own, and so does an interactive shell.
//! So a loop that runs `cp` 500 times is one command, and one question.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zapbox_gate::Lasts;
use zapbox_sandbox::Process;
use zapbox_sandbox::files::Actor;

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
    /// Whether the owner has answered about its bulk delete. Its count starts again when that answer ends.
    pub is_count_answered: bool,
    /// The last of its threads that was told of a refusal.
    pub last_told: Option<u32>,
    /// Held while the owner is asked.
    pub turn: Arc<Mutex<()>>,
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
            is_count_answered: false,
            last_told: None,
            turn: Arc::default(),
        });
        task.last_seen = Instant::now();
        task
    }

    /// The commands whose losses count no longer.
    pub fn take_ended(&mut self, actor: &Actor, has_answer: bool) -> Vec<u32> {
        let task = self.of(actor);
        if !has_answer && std::mem::take(&mut task.is_count_answered) {
            self.ended.push(actor.group());
        }
        std::mem::take(&mut self.ended)
    }

    /// `find` reads the process tree, so its answer is kept while one thread goes on removing.
    pub fn is_excused(&mut self, actor: &Actor, find: impl FnOnce() -> bool) -> bool {
        let recent = self.excused.filter(|(thread, when, _)| {
            *thread == actor.thread() && when.elapsed() < Duration::from_millis(100)
        });
        let found = recent.unwrap_or_else(|| (actor.thread(), Instant::now(), find()));
        self.excused.insert(found).2
    }
}

/// How long an answer holds for this actor's command.
pub fn answer_lasts(actor: &Actor) -> Lasts {
    match is_in_root_group(actor) {
        true => Lasts::WhileUsed(PAUSE),
        false => Lasts::WhileUsed(MEMORY),
    }
}

/// Goes by the group's leader, since a background job stays in the group when its parent ends.
pub fn is_in_root_group(actor: &Actor) -> bool {
    let leader = Process::find(actor.group());
    (actor.lineage().last())
        .is_none_or(|root| leader.is_ok_and(|it| it.parent == root.process.parent))
}
