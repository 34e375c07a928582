//! Recording a session's end: at once, or else through a file that the next command takes in.

use std::fs;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::sessions::LIVE;
use crate::{Error, Event, LedgerEntry, Status, Store, file_error, to_millis, wakeup};

#[derive(Serialize, Deserialize)]
struct End {
    time: SystemTime,
    /// With none, it has crashed.
    exit_status: Option<u8>,
    files_changed: Option<u64>,
    /// The entries that the ledger still lacks.
    unwritten: Vec<(SystemTime, Event)>,
}

impl Store {
    pub fn end_session(
        &self,
        id: &str,
        exit_status: u8,
        files_changed: Option<u64>,
    ) -> Result<(), Error> {
        self.close_session(id, self.end_now(Some(exit_status), files_changed))
    }

    /// For when the database takes no write. [`Store::close_crashed`] records all of this later.
    pub fn end_session_later(
        &self,
        id: &str,
        exit_status: u8,
        files_changed: Option<u64>,
        unwritten: Vec<LedgerEntry>,
    ) -> Result<(), Error> {
        let end = End {
            unwritten: Vec::from_iter(unwritten.into_iter().map(|it| (it.time, it.event))),
            ..self.end_now(Some(exit_status), files_changed)
        };
        let path = self.wakeup_path(id).with_extension(wakeup::END);
        let write = || fs::write(&path, serde_json::to_vec(&end)?);
        write().map_err(file_error(&path))
    }

    /// Closes the sessions whose supervisor is gone, which denies their probes and removes their texts.
    pub fn close_crashed(&self) -> Result<(), Error> {
        let wakeups = self.folder.join(wakeup::FOLDER);
        let wakeups = fs::read_dir(&wakeups).map_err(file_error(&wakeups))?;
        for wakeup in wakeups.flatten() {
            let id = wakeup.file_name().to_string_lossy().into_owned();
            // A wakeup without a row belongs to a session that is starting this moment.
            if self.session(&id)?.is_some() && !self.is_listening(&id) {
                let left = fs::read(wakeup.path().with_extension(wakeup::END)).unwrap_or_default();
                let end =
                    serde_json::from_slice(&left).unwrap_or_else(|_| self.end_now(None, None));
                self.close_session(&id, end)?;
            }
        }
        self.remove_stale_texts()
    }

    fn end_now(&self, exit_status: Option<u8>, files_changed: Option<u64>) -> End {
        End {
            time: self.now(),
            exit_status,
            files_changed,
            unwritten: Vec::new(),
        }
    }

    /// Whoever closes it first writes its entries.
    fn close_session(&self, id: &str, end: End) -> Result<(), Error> {
        let status = end.exit_status.map_or(Status::Crashed, |_| Status::Ended);
        let sql = format!(
            "UPDATE sessions SET status = ?2, ended = ?3, exit_status = ?4 WHERE id = ?1 AND {LIVE}
             RETURNING (ended - started) / 1000"
        );
        let entry = |(time, event)| LedgerEntry {
            time,
            session: id.to_owned(),
            event,
        };
        self.atomically(|| {
            self.withdraw_probes_of(id)?;
            let values = (id, status.name(), to_millis(end.time), end.exit_status);
            let Some(seconds) = self.value::<i64>(&sql, values)? else {
                return Ok(());
            };
            let last = Event::End {
                status: end.exit_status,
                seconds: seconds.try_into().unwrap_or(0),
                files_changed: end.files_changed,
            };
            let events = end.unwritten.into_iter().chain([(self.now(), last)]);
            self.record(&Vec::from_iter(events.map(entry)))
        })?;
        self.remove_wakeup(id);
        self.wake_serve();
        Ok(())
    }
}
