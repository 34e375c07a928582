//! The notes that wait to be written, and writing them.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use zapbox_store::ledger::{Event, Kind, LedgerEntry, Verdict};
use zapbox_store::{Error, LONGEST_LOCK_WAIT, Probe, Store};

use super::{Deed, Note, Redactor, UNRECORDED};
use crate::lock;

/// How long a note waits for others to join its batch, and how often a failed write is tried again.
const LINGER: Duration = Duration::from_millis(200);
/// In bytes. A queue that holds this much takes no more.
const FULL: usize = 16 << 20;
/// A batch of this size is written at once.
const LARGE: usize = 256 << 10;
/// How far back a repeat is looked for.
const FOLD_WITHIN: usize = 64;

pub(crate) struct Recorder {
    session: String,
    pub redactor: Redactor,
    queue: Mutex<Queue>,
    /// A byte written to the second end wakes the thread that writes.
    alarm: (UnixStream, UnixStream),
}

#[derive(Default)]
struct Queue {
    notes: Vec<Note>,
    /// Of `notes` and of the batch that is being written.
    bytes: usize,
    due: Option<Instant>,
    /// Whether the last write failed. A locked database counts only once it has stayed so.
    is_failing: bool,
    locked_since: Option<Instant>,
    /// Denials for which there was no room.
    lost: u32,
}

impl Recorder {
    pub fn new(session: String, redactor: Redactor) -> io::Result<Recorder> {
        let alarm = UnixStream::pair()?;
        alarm.0.set_nonblocking(true)?;
        alarm.1.set_nonblocking(true)?;
        Ok(Recorder {
            session,
            redactor,
            queue: Mutex::default(),
            alarm,
        })
    }

    /// Waits for nothing, so the notification loop may call it. Gives the note back if the ledger
    /// is failing or has fallen too far behind.
    pub fn add(&self, note: Note) -> Result<(), Box<Note>> {
        let mut queue = lock(&self.queue);
        if queue.is_failing || queue.bytes >= FULL {
            return Err(note.into());
        }
        self.push(&mut queue, note);
        Ok(())
    }

    /// A denial stands whether or not it can be written. Those that find no room are counted.
    pub fn add_denial(&self, note: Note) {
        let mut queue = lock(&self.queue);
        if queue.bytes >= FULL {
            queue.lost = queue.lost.saturating_add(1);
        } else {
            self.push(&mut queue, note);
        }
    }

    fn push(&self, queue: &mut Queue, note: Note) {
        let mut recent = queue.notes.iter_mut().rev().take(FOLD_WITHIN);
        if note.folds()
            && let Some(earlier) = recent.find(|earlier| earlier.repeats(&note))
        {
            earlier.count = earlier.count.saturating_add(1);
            return;
        }
        queue.bytes += note.bytes();
        queue.notes.push(note);
        let is_urgent = queue.bytes >= LARGE && !queue.is_failing;
        let due = Instant::now() + if is_urgent { Duration::ZERO } else { LINGER };
        if queue.due.is_none_or(|earlier| due < earlier) {
            queue.due = Some(due);
            self.ring();
        }
    }

    pub fn is_failing(&self) -> bool {
        lock(&self.queue).is_failing
    }

    /// Wakes the thread that writes. A full socket is readable already.
    pub fn ring(&self) {
        let _ = (&self.alarm.1).write(&[0]);
    }

    /// Readable when [`Recorder::due_in`] may have changed.
    pub fn alarm(&self) -> BorrowedFd<'_> {
        self.alarm.0.as_fd()
    }

    pub fn silence(&self) {
        let _ = (&self.alarm.0).read(&mut [0; 64]);
    }

    /// When [`Recorder::flush`] is next wanted. `None` while nothing waits.
    pub fn due_in(&self) -> Option<Duration> {
        let due = lock(&self.queue).due?;
        Some(due.saturating_duration_since(Instant::now()))
    }

    /// Writes all that waits, or keeps it for another try. The caller holds the store's lock, which
    /// keeps batches in order.
    pub fn flush(&self, store: &Store) -> Result<(), Error> {
        let (mut notes, bytes, lost) = {
            let mut queue = lock(&self.queue);
            queue.due = None;
            (std::mem::take(&mut queue.notes), queue.bytes, queue.lost)
        };
        let entries = self.entries(&notes, lost);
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
            notes.append(&mut queue.notes);
            queue.notes = notes;
            queue.due = Some(Instant::now() + LINGER);
            self.ring();
        }
        written
    }

    /// Hands over all that waits, at the session's end.
    pub fn take_unwritten(&self) -> Vec<LedgerEntry> {
        let queue = std::mem::take(&mut *lock(&self.queue));
        self.entries(&queue.notes, queue.lost)
    }

    fn entries(&self, notes: &[Note], lost: u32) -> Vec<LedgerEntry> {
        let loss = (lost > 0).then(|| loss(lost));
        let entry = |note: &Note| LedgerEntry {
            time: note.time,
            session: self.session.clone(),
            event: note.event(&self.redactor),
        };
        notes.iter().chain(&loss).map(entry).collect()
    }

    pub fn ask_event(&self, probe: &Probe, ask: &Ask) -> Event {
        let event = Event::Ask {
            probe: probe.id.clone(),
            kind: ask.deed.kind,
            action: ask.deed.action(&self.redactor),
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
    pub deed: &'a Deed,
    pub cwd: &'a Path,
    /// What would have quieted it.
    pub allowance: Option<String>,
}

fn loss(count: u32) -> Note {
    let deed = Deed::text(Kind::Command, "[not recorded]");
    let mut note = Note::new(deed, Path::new("/"), Verdict::Deny)
        .because(UNRECORDED, "there was no room to keep these denials");
    note.count = count;
    note
}

/// The gate's log repeats entries, so it holds nothing that the ledger may not.
fn trace(event: &Event) {
    let json = || serde_json::to_string(event).unwrap_or_default();
    match event {
        Event::Action { rule: None, .. } => tracing::debug!("{}", json()),
        _ => tracing::info!("{}", json()),
    }
}
