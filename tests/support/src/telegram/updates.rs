//! The queue of updates, and long polling.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::methods::Call;
use super::refusal::Refusal;
use super::world::Shared;

const WEBHOOK: &str = "Conflict: can't use getUpdates method while webhook is active; \
    use deleteWebhook to delete the webhook first";

/// How long Telegram holds back a client that repeats itself.
const PENALTY: Duration = Duration::from_secs(3);

pub(super) struct Queue {
    /// Not yet confirmed, oldest first.
    pub pending: Vec<Value>,
    pub next_id: i64,
    /// Empty means every kind. It outlives the request that set it.
    pub allowed: Vec<Value>,
    pub webhook: bool,
    /// Counts the polls that had to wait. Only the newest may go on waiting.
    newest_poll: u64,
    /// Whether it still waits.
    pub is_awaited: bool,
    last_poll: Option<(i64, Instant)>,
    last_conflict: Option<Instant>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            pending: Vec::new(),
            next_id: 800_000_000,
            allowed: Vec::new(),
            webhook: false,
            newest_poll: 0,
            is_awaited: false,
            last_poll: None,
            last_conflict: None,
        }
    }
}

impl Queue {
    pub fn push(&mut self, kind: &str, content: Value) {
        if self.allowed.is_empty() || self.allowed.contains(&json!(kind)) {
            (self.pending).push(json!({"update_id": self.next_id, kind: content}));
            self.next_id += 1;
        }
    }

    pub fn webhook_info(&self) -> Value {
        json!({
            "url": if self.webhook { "https://example.invalid/hook" } else { "" },
            "has_custom_certificate": false, "pending_update_count": self.pending.len(),
        })
    }

    pub fn delete_webhook(&mut self, drop_pending: bool) {
        self.webhook = false;
        if drop_pending {
            self.pending.clear();
        }
    }

    /// An offset past the end of the queue is ignored.
    fn confirm(&mut self, offset: i64) {
        if offset < 0 {
            let kept = usize::try_from(offset.unsigned_abs()).unwrap_or(usize::MAX);
            self.pending
                .drain(..self.pending.len().saturating_sub(kept));
        } else if offset <= self.next_id {
            (self.pending).retain(|update| update["update_id"].as_i64() >= Some(offset));
        }
    }

    fn begin(&mut self, parameters: &Value) -> Result<Poll, Refusal> {
        if self.webhook {
            return Err(Refusal::new(409, WEBHOOK));
        }
        if let Some(kinds) = parameters["allowed_updates"].as_array() {
            self.allowed.clone_from(kinds);
        }
        let offset = parameters["offset"].as_i64().unwrap_or(0);
        let mut limit = parameters["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
        let mut timeout = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0).min(50));
        let previous = self.last_poll.replace((offset, Instant::now()));
        if let Some((_, at)) = previous.filter(|&(repeated, _)| repeated == offset) {
            if at.elapsed() < PENALTY {
                timeout = timeout.max(PENALTY);
            }
            if at.elapsed() < Duration::from_millis(500) {
                limit = 1;
            }
        }
        self.confirm(offset);
        if self.pending.is_empty() && !timeout.is_zero() {
            self.newest_poll += 1;
            self.is_awaited = true;
        }
        Ok(Poll {
            number: self.newest_poll,
            limit,
            timeout,
        })
    }
}

struct Poll {
    number: u64,
    limit: usize,
    timeout: Duration,
}

pub(super) fn get(shared: &Shared, call: &Call) -> Result<Value, Refusal> {
    let poll = shared.change(|world| world.queue.begin(&call.parameters))?;
    let mut world = shared.wait(poll.timeout, |world| {
        let queue = &world.queue;
        let ousted = queue.webhook || queue.newest_poll != poll.number || world.token != call.token;
        ousted || !queue.pending.is_empty()
    });
    if world.queue.newest_poll == poll.number {
        world.queue.is_awaited = false;
    }
    world.check_token(&call.token)?;
    let queue = &mut world.queue;
    if queue.webhook {
        return Err(Refusal::new(
            409,
            "Conflict: terminated by setWebhook request",
        ));
    }
    if queue.newest_poll != poll.number {
        let previous = queue.last_conflict.replace(Instant::now());
        drop(world);
        if previous.is_some_and(|at| at.elapsed() < PENALTY) {
            sleep(PENALTY);
        }
        return Err(Refusal::other_poller());
    }
    Ok(queue.pending.iter().take(poll.limit).cloned().collect())
}
