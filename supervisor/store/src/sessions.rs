//! The record of each session.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::params;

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

    pub fn named(name: &str) -> Status {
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
            self.db.execute(
                sql,
                params![id, agent, project, to_millis(start.time), asks_all],
            )?;
            self.wake_serve();
            self.record(&[start])
        })
        .inspect_err(|_| self.remove_wakeup(id))?;
        Ok(wakeup)
    }

    pub fn session(&self, id: &str) -> Result<Option<Session>, Error> {
        Ok(self.select_sessions("id = ?1", [id])?.pop())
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
        let order = if live {
            format!("{LIVE} DESC,")
        } else {
            String::new()
        };
        let latest = self
            .select_sessions(
                &format!("project = ?1 ORDER BY {order} started DESC LIMIT 1"),
                [project.as_os_str().as_bytes()],
            )?
            .pop();
        latest.ok_or(Error::NoSession)
    }

    /// The projects that have had a session or a conversation, the latest first.
    pub fn recent_projects(&self) -> Result<Vec<PathBuf>, Error> {
        // It steps through an index from one project to the next, however many rows each has.
        let latest_in = |table: &str, time: &str| {
            format!(
                "SELECT place, (SELECT max({time}) FROM {table} WHERE project = place) AS used
                 FROM (WITH places (place) AS (SELECT min(project) FROM {table} UNION ALL
                     SELECT (SELECT min(project) FROM {table} WHERE project > place)
                     FROM places WHERE place NOT NULL) SELECT place FROM places)"
            )
        };
        let mut query = self.db.prepare(&format!(
            "SELECT place FROM ({} UNION ALL {}) WHERE place NOT NULL
             GROUP BY place ORDER BY max(used) DESC",
            latest_in("sessions", "started"),
            latest_in("conversations", "active")
        ))?;
        let projects = query.query_map([], |row| Ok(OsString::from_vec(row.get(0)?).into()))?;
        Ok(projects.collect::<Result<_, _>>()?)
    }

    fn select_sessions(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<Session>, Error> {
        let mut query = self.db.prepare(&format!(
            "SELECT id, agent, project, status, started, asks_all FROM sessions WHERE {condition}"
        ))?;
        let sessions = query.query_map(values, |row| {
            Ok(Session {
                id: row.get(0)?,
                agent: row.get(1)?,
                project: OsString::from_vec(row.get(2)?).into(),
                status: Status::named(&row.get::<_, String>(3)?),
                started: from_millis(row.get(4)?),
                asks_all: row.get(5)?,
            })
        })?;
        Ok(sessions.collect::<Result<_, _>>()?)
    }

    /// The session that a prefix names. One that is running is preferred to those that are over.
    pub fn find_session(&self, prefix: &str) -> Result<String, Error> {
        self.close_crashed()?;
        match self.expand(
            "session",
            &format!("SELECT id FROM sessions WHERE {LIVE}"),
            prefix,
        ) {
            Err(Error::Unknown { .. }) => self.expand("session", "SELECT id FROM sessions", prefix),
            found => found,
        }
    }

    pub fn set_posture(&self, id: &str, asks_all: bool) -> Result<(), Error> {
        if self.db.execute(
            &format!("UPDATE sessions SET asks_all = ?2 WHERE id = ?1 AND {LIVE}"),
            params![id, asks_all],
        )? == 0
        {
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
        if self.db.execute(
            &format!("UPDATE sessions SET status = 'stopping' WHERE id = ?1 AND {LIVE}"),
            [id],
        )? == 0
        {
            return Err(Error::NotRunning(id.to_owned()));
        }
        self.withdraw_probes_of(id)?;
        self.wake(id);
        Ok(())
    }
}
