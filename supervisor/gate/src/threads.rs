//! The gate's two threads: one listens for the session's wakeup, and one works on the store.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Receiver;
use std::time::{Duration, SystemTime};

use nix::poll::{PollFd, PollFlags, poll};
use zapbox_store::{Status, Store, Wakeup, without_waiting};

use crate::{Limit, Shared, lock, messages};

/// In milliseconds. A wait does not follow the wall clock, so the clock is read this often.
const LONGEST_WAIT: u128 = 1000;
/// How soon usage that could not be written is tried again.
const RETRY: Duration = Duration::from_secs(1);

impl Shared {
    /// Also keeps `--max-time`. It never touches the store, so no fault of the store's can hold up a stop.
    pub fn listen(&self, wakeup: &Wakeup, deadline: Option<SystemTime>) -> ! {
        let mut watched = [PollFd::new(wakeup.as_fd(), PollFlags::POLLIN)];
        loop {
            let deadline = deadline.filter(|_| !self.is_stopping());
            let left = deadline.map(|time| time.duration_since(self.settings.clock.now()));
            let Ok(left) = left.transpose() else {
                self.stop_at(Limit::Time(self.settings.max_time.unwrap_or_default()));
                continue;
            };
            let wait = left.map(|left| left.as_millis().min(LONGEST_WAIT) as u16 + 1);
            if poll(&mut watched, wait) == Ok(1) {
                if wakeup.drain() {
                    self.stop();
                }
                self.note_wakeup();
            }
        }
    }

    /// Has the session end. It waits for nothing.
    pub fn stop(&self) {
        zapbox_store::limit_lock_waits();
        self.is_stopping.store(true, SeqCst);
        self.announce();
        self.note_wakeup();
    }

    fn note_wakeup(&self) {
        self.has_wakeup.store(true, SeqCst);
        self.recorder.wake_writer();
    }

    /// Writes the ledger's batches and reads what each wakeup was for, so that no allowed action
    /// waits for the store.
    pub fn work_on_store(&self, woken: &Receiver<()>) -> ! {
        let mut is_warned = false;
        loop {
            if self.has_wakeup.swap(false, SeqCst) {
                self.read_changes();
            }
            if !lock(&self.for_phone).is_empty() {
                self.send_to_phone(&lock(&self.store));
            }
            let report = lock(&self.unsaved_report).take();
            if let Some(report) = report {
                // Under the store's lock, so that it is not left behind by a session that has ended.
                let store = lock(&self.store);
                if !self.is_stopping() {
                    store.save_report(&self.session, &report);
                }
            }
            let write_usage = || self.write_usage(&lock(&self.store));
            let has_failed = self.has_unwritten_usage() && without_waiting(write_usage).is_err();
            match (self.recorder.time_to_batch()).or(has_failed.then_some(RETRY)) {
                Some(Duration::ZERO) => is_warned = self.write_batch(is_warned),
                left => _ = woken.recv_timeout(left.unwrap_or(Duration::MAX)),
            }
        }
    }

    pub fn send_to_phone(&self, store: &Store) {
        let lines = std::mem::take(&mut *lock(&self.for_phone));
        lines.iter().for_each(|line| self.tell_phone(store, line));
    }

    /// Tells the owner when writing stops or starts to work. Returns whether it is failing.
    fn write_batch(&self, was_failing: bool) -> bool {
        let written = without_waiting(|| self.recorder.flush(&lock(&self.store)));
        let is_failing = self.recorder.is_failing();
        match written {
            Err(cause) if is_failing && !was_failing => {
                tracing::error!("the ledger cannot be written: {cause}");
                self.notify(messages::unwritable(&cause));
            }
            Ok(()) if was_failing => self.notify("the ledger can be written again".to_owned()),
            _ => {}
        }
        is_failing
    }

    /// A wakeup is for an answer, the posture, a notice, an opening, or a request to stop.
    fn read_changes(&self) {
        // If the store cannot say, the session goes on, and its probes are denied for the same cause.
        let session = lock(&self.store).session(&self.session);
        if let Ok(Some(session)) = session {
            self.asks_all.store(session.asks_all, SeqCst);
            match (session.status, self.is_stopping()) {
                (Status::Running, true) => _ = lock(&self.store).record_stop(&self.session),
                // An older `zapbox stop` only writes the row.
                (Status::Stopping, false) => self.stop(),
                _ => {}
            }
        }
        if self.settings.grace.is_some() {
            let notices = lock(&self.store).take_terminal_notices(&self.session);
            for notice in notices.unwrap_or_default() {
                self.tell_terminal(notice);
            }
        }
        if let Some(open) = self.opener.get() {
            let _replying = lock(&self.replying);
            let requested = lock(&self.store).requested_openings(&self.session);
            for (id, opening) in requested.unwrap_or_default() {
                let reply = open(&opening);
                let _ = lock(&self.store).reply_to_opening(id, &reply);
            }
        }
        self.look_again.notify_all();
    }
}
