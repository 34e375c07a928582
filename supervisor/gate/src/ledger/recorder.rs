//! The entries that wait to be written, and writing them.

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use zapbox_base::Clock;
use zapbox_policy::RuleId;
use zapbox_store::ledger::{Event, Kind, LedgerEntry, Verdict};
use zapbox_store::{Error, LONGEST_LOCK_WAIT, Probe, Store};

use super::{PendingEntry, RawAction, Redactor};
use crate::lock;

/// How long an entry waits for others to join its batch, and how often a failed write is tried again.
const LINGER: Duration = Duration::from_millis(200);
/// In bytes. A queue that holds this much takes no more.
const FULL: usize = 16 << 20;
/// A batch of this size is written at once.
const LARGE: usize = 256 << 10;
/// How far back a repeat is looked for.
const FOLD_WITHIN: usize = 64;

pub(crate) struct Recorder {
    session: String,
    clock: Clock,
    pub redactor: Redactor,
    queue: Mutex<Queue>,
    writer: SyncSender<()>,
}

#[derive(Default)]
struct Queue {
    pending: Vec<PendingEntry>,
    /// Of `pending` and of the batch that is being written.
    bytes: usize,
    due: Option<Instant>,
    /// Whether the last write failed. A locked database counts only once it has stayed so.
    is_failing: bool,
    locked_since: Option<Instant>,
    /// Denials for which there was no room.
    lost: u32,
}

impl Recorder {
    pub fn new(
        session: String,
        redactor: Redactor,
        clock: Clock,
        writer: SyncSender<()>,
    ) -> Recorder {
        Recorder {
            session,
            clock,
            redactor,
            queue: Mutex::default(),
            writer,
        }
    }

    /// Waits for nothing, so the notification loop may call it. Gives the entry back if the ledger
    /// is failing or has fallen too far behind.
    pub fn add(&self, entry: PendingEntry) -> Result<(), Box<PendingEntry>> {
        let mut queue = lock(&self.queue);
        if queue.is_failing || queue.bytes >= FULL {
            return Err(entry.into());
        }
        self.push(&mut queue, entry);
        Ok(())
    }

    /// A denial stands whether or not it can be written. Those that find no room are counted.
    pub fn add_denial(&self, entry: PendingEntry) {
        let mut queue = lock(&self.queue);
        if queue.bytes >= FULL {
            queue.lost = queue.lost.saturating_add(1);
        } else {
            self.push(&mut queue, entry);
        }
    }

    fn push(&self, queue: &mut Queue, entry: PendingEntry) {
        let mut recent = queue.pending.iter_mut().rev().take(FOLD_WITHIN);
        if entry.folds()
            && let Some(earlier) = recent.find(|earlier| earlier.repeats(&entry))
        {
            earlier.count = earlier.count.saturating_add(1);
            return;
        }
        queue.bytes += entry.bytes();
        queue.pending.push(entry);
        let is_urgent = queue.bytes >= LARGE && !queue.is_failing;
        let due = Instant::now() + if is_urgent { Duration::ZERO } else { LINGER };
        if queue.due.is_none_or(|earlier| due < earlier) {
            queue.due = Some(due);
            self.wake_writer();
        }
    }

    pub fn is_failing(&self) -> bool {
        lock(&self.queue).is_failing
    }

    /// A full channel means that the thread will wake anyway.
    pub fn wake_writer(&self) {
        let _ = self.writer.try_send(());
    }

    /// How long until [`Recorder::flush`] is wanted. `None` if nothing waits.
    pub fn time_to_batch(&self) -> Option<Duration> {
        Some(
            lock(&self.queue)
                .due?
                .saturating_duration_since(Instant::now()),
        )
    }

    /// Writes all that waits, or keeps it for another try. The caller holds the store's lock, which
    /// keeps batches in order.
    pub fn flush(&self, store: &Store) -> Result<(), Error> {
        let (mut pending, bytes, lost) = {
            let mut queue = lock(&self.queue);
            queue.due = None;
            (std::mem::take(&mut queue.pending), queue.bytes, queue.lost)
        };
        let entries = self.entries(&pending, lost);
        if entries.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        let written = store.record(&entries);
        let mut queue = lock(&self.queue);
        let is_locked = written.as_ref().is_err_and(Error::is_locked);
        queue.locked_since = is_locked.then(|| queue.locked_since.unwrap_or(began));
        queue.is_failing = match queue.locked_since {
            Some(since) => queue.is_failing || since.elapsed() >= LONGEST_LOCK_WAIT,
            None => written.is_err(),
        };
        if written.is_ok() {
            queue.bytes -= bytes;
            queue.lost -= lost;
            drop(queue);
            entries.iter().for_each(|entry| trace(&entry.event));
        } else {
            pending.append(&mut queue.pending);
            queue.pending = pending;
            queue.due = Some(Instant::now() + LINGER);
            self.wake_writer();
        }
        written
    }

    /// Hands over all that waits, at the session's end.
    pub fn take_unwritten(&self) -> Vec<LedgerEntry> {
        let queue = std::mem::take(&mut *lock(&self.queue));
        self.entries(&queue.pending, queue.lost)
    }

    fn entries(&self, pending: &[PendingEntry], lost: u32) -> Vec<LedgerEntry> {
        let reason = "there was no room to keep these denials";
        let loss = (lost > 0).then(|| PendingEntry {
            time: self.clock.now(),
            action: RawAction::text(Kind::Command, "[not recorded]"),
            cwd: "/".into(),
            verdict: Verdict::Deny,
            cause: Some((RuleId::LEDGER_UNWRITABLE, reason.into())),
            count: lost,
        });
        let entry = |entry: &PendingEntry| LedgerEntry {
            time: entry.time,
            session: self.session.clone(),
            event: entry.event(&self.redactor),
        };
        pending.iter().chain(&loss).map(entry).collect()
    }

    pub fn ask_event(&self, probe: &Probe, ask: &Ask) -> Event {
        let event = Event::Ask {
            probe: probe.id.clone(),
            kind: ask.action.kind,
            action: ask.action.redacted(&self.redactor),
            cwd: self.redactor.path(ask.cwd),
            rule: self.redactor.text(&probe.rule),
            allowance: ask.allowance.as_ref().map(|it| self.redactor.text(it)),
        };
        trace(&event);
        event
    }
}

/// What the ledger keeps of a probe's question.
pub(crate) struct Ask<'a> {
    pub action: &'a RawAction,
    pub cwd: &'a Path,
    /// What would have quieted it.
    pub allowance: Option<String>,
}

/// The gate's log repeats entries, so it holds nothing that the ledger may not.
fn trace(event: &Event) {
    let json = || serde_json::to_string(event).unwrap_or_default();
    match event {
        Event::Action { rule: None, .. } => tracing::debug!("{}", json()),
        _ => tracing::info!("{}", json()),
    }
}
