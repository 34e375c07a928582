//! The record of each session.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Params;

use crate::{Error, Event, Store, Wakeup, file_error, from_millis, to_millis, wakeup};

#[derive(Clone, Debug)]
pub struct Session {
    pub id: String,
    pub agent: String,
    pub project: PathBuf,
    pub status: Status,
    /// The posture: whether it is `--probe yes`.
    pub asks_all: bool,
    pub started: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    /// Asked to stop, and not yet gone.
    Stopping,
    Ended,
    /// Its supervisor died without recording an end.
    Crashed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Running => "running",
            Status::Stopping => "stopping",
            Status::Ended => "ended",
            Status::Crashed => "crashed",
        }
    }

    pub fn is_live(self) -> bool {
        matches!(self, Status::Running | Status::Stopping)
    }

    fn named(name: &str) -> Status {
        [Status::Running, Status::Stopping, Status::Ended]
            .into_iter()
            .find(|status| status.name() == name)
            .unwrap_or(Status::Crashed)
    }
}

/// Running or stopping, in the terms of an index.
pub(crate) const LIVE: &str = "ended IS NULL";

impl Store {
    /// The session counts as alive for as long as the wakeup is held. `start` is its entry in the ledger.
    pub fn begin_session(
        &self,
        id: &str,
        agent: &str,
        project: &Path,
        asks_all: bool,
        start: Event,
    ) -> Result<Wakeup, Error> {
        // The wakeup comes first, or another process could take the new row for a crashed session.
        let wakeup = self.listen(id)?;
        let start = self.entry_now(id, start);
        let sql = "INSERT INTO sessions (id, agent, project, status, started, asks_all)
            VALUES (?1, ?2, ?3, 'running', ?4, ?5)";
        self.atomically(|| {
            let project = project.as_os_str().as_bytes();
            let project_file = self.wakeup_path(id).with_extension(wakeup::PROJECT);
            fs::write(&project_file, project).map_err(file_error(&project_file))?;
            self.execute(sql, (id, agent, project, to_millis(start.time), asks_all))?;
            self.wake_serve();
            self.record(&[start])
        })
        .inspect_err(|_| self.remove_wakeup(id))?;
        Ok(wakeup)
    }

    pub fn session(&self, id: &str) -> Result<Option<Session>, Error> {
        Ok(self.select_sessions("id = ?1", [id])?.pop())
    }

    pub fn live_session(&self, id: &str) -> Result<Option<Session>, Error> {
        Ok(self.session(id)?.filter(|it| it.status.is_live()))
    }

    /// Oldest first.
    pub fn sessions(&self, ended_too: bool) -> Result<Vec<Session>, Error> {
        self.close_crashed()?;
        let which = if ended_too { "true" } else { LIVE };
        self.select_sessions(&format!("{which} ORDER BY started"), [])
    }

    /// The session that began last in a project. With `live`, one that is running is preferred.
    pub fn latest_session(&self, project: &Path, live: bool) -> Result<Session, Error> {
        self.close_crashed()?;
        let first = if live { "ended IS NULL DESC," } else { "" };
        let condition = format!("project = ?1 ORDER BY {first} started DESC LIMIT 1");
        let mut latest = self.select_sessions(&condition, [project.as_os_str().as_bytes()])?;
        latest.pop().ok_or(Error::NoSession)
    }

    fn select_sessions(&self, condition: &str, values: impl Params) -> Result<Vec<Session>, Error> {
        let sql = format!("SELECT * FROM sessions WHERE {condition}");
        self.rows(&sql, values, |row| {
            Ok(Session {
                id: row.get("id")?,
                agent: row.get("agent")?,
                project: OsString::from_vec(row.get("project")?).into(),
                status: Status::named(&row.get::<_, String>("status")?),
                started: from_millis(row.get("started")?),
                asks_all: row.get("asks_all")?,
            })
        })
    }

    /// The session that a prefix names. One that is running is preferred to those that are over.
    pub fn find_session(&self, prefix: &str) -> Result<String, Error> {
        self.find("session", LIVE, prefix)
    }

    pub fn set_posture(&self, id: &str, asks_all: bool) -> Result<(), Error> {
        let sql = format!("UPDATE sessions SET asks_all = ?2 WHERE id = ?1 AND {LIVE}");
        if !self.changes(&sql, (id, asks_all))? {
            return Err(Error::NotRunning(id.to_owned()));
        }
        self.wake(id);
        Ok(())
    }

    /// The session ends even if this fails, or its transaction does.
    pub fn request_stop(&self, id: &str) -> Result<(), Error> {
        wakeup::wake(&self.wakeup_path(id), wakeup::STOP);
        self.record_stop(id)
    }

    /// Marks a session as stopping, and denies its probes.
    pub fn record_stop(&self, id: &str) -> Result<(), Error> {
        let sql = format!("UPDATE sessions SET status = 'stopping' WHERE id = ?1 AND {LIVE}");
        if !self.changes(&sql, [id])? {
            return Err(Error::NotRunning(id.to_owned()));
        }
        self.withdraw_probes_of(id)?;
        self.wake(id);
        Ok(())
    }
}
