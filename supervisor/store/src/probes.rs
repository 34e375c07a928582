//! Probes and their answers.
//!
//! A command can hold a secret, so its row keeps only a digest. The text lies in a file of its
//! own, which is removed when the probe is settled; a deleted row would linger in the database's log.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Store, file_error, to_millis};

pub(crate) const FOLDER: &str = "probes";

/// One question to the owner. Its texts are already escaped for display.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub session: String,
    pub rule: String,
    pub reason: String,
    pub action: String,
    pub cwd: String,
    pub deadline: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Approve,
    Deny { reason: Option<String> },
}

/// Where an answer was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Terminal,
    /// `zapbox approve` and `zapbox deny`.
    Command,
}

/// How a probe ended. All but an approval are denials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Answered(Answer),
    Expired,
    /// The command that asked, or its session, ended first.
    Withdrawn,
}

impl Medium {
    fn name(self) -> &'static str {
        match self {
            Medium::Terminal => "terminal",
            Medium::Command => "command",
        }
    }
}

impl Outcome {
    fn to_columns(&self) -> (&'static str, Option<&str>) {
        match self {
            Outcome::Answered(Answer::Approve) => ("approved", None),
            Outcome::Answered(Answer::Deny { reason }) => ("denied", reason.as_deref()),
            Outcome::Expired => ("expired", None),
            Outcome::Withdrawn => ("withdrawn", None),
        }
    }

    fn from_columns(name: &str, reason: Option<String>) -> Outcome {
        match name {
            "approved" => Outcome::Answered(Answer::Approve),
            "expired" => Outcome::Expired,
            "withdrawn" => Outcome::Withdrawn,
            _ => Outcome::Answered(Answer::Deny { reason }),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it was {}", self.to_columns().0)
    }
}

impl Store {
    pub fn add_probe(&self, probe: &Probe) -> Result<(), Error> {
        let digest: String = Sha256::digest(&probe.action)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        // The row comes first, so that after a crash every text is found through its row and removed.
        self.db.execute(
            "INSERT INTO probes (id, session, rule, digest, asked, deadline) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![probe.id, probe.session, probe.rule, digest, to_millis(SystemTime::now()), to_millis(probe.deadline)],
        )?;
        let path = self.text_path(&probe.id);
        let write = || {
            File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)?
                .write_all(&serde_json::to_vec(probe)?)
        };
        write().map_err(file_error(&path))
    }

    /// The probes that can still be answered, oldest first.
    pub fn waiting_probes(&self) -> Result<Vec<Probe>, Error> {
        self.close_crashed()?;
        let ids = self.waiting_ids("deadline > ?1", to_millis(SystemTime::now()))?;
        // A probe without a whole text is being added or settled this moment.
        Ok(ids
            .iter()
            .filter_map(|id| serde_json::from_slice(&fs::read(self.text_path(id)).ok()?).ok())
            .collect())
    }

    /// The probe that a prefix names. One that waits is preferred to those that are settled.
    pub fn find_probe(&self, prefix: &str) -> Result<String, Error> {
        self.close_crashed()?;
        match self.expand(
            "probe",
            "SELECT id FROM probes WHERE outcome IS NULL",
            prefix,
        ) {
            Err(Error::Unknown { .. }) => self.expand("probe", "SELECT id FROM probes", prefix),
            found => found,
        }
    }

    /// Records the owner's answer, on disk, if it is the first and in time.
    pub fn answer(&self, id: &str, answer: Answer, medium: Medium) -> Result<(), Error> {
        self.db.pragma_update(None, "synchronous", "FULL")?;
        let recorded = self.settle(id, &Outcome::Answered(answer), Some(medium));
        self.db.pragma_update(None, "synchronous", "NORMAL")?;
        if recorded? {
            return Ok(());
        }
        Err(Error::Settled {
            id: id.to_owned(),
            outcome: self.abandon(id, Outcome::Expired)?,
        })
    }

    /// Ends a probe that nobody answered. Returns how it really ended: an answer may have come first.
    pub fn abandon(&self, id: &str, outcome: Outcome) -> Result<Outcome, Error> {
        self.settle(id, &outcome, None)?;
        Ok(self.outcome(id)?.unwrap_or(outcome))
    }

    /// `None` while the probe waits.
    pub fn outcome(&self, id: &str) -> Result<Option<Outcome>, Error> {
        let (name, reason): (Option<String>, _) = self.db.query_row(
            "SELECT outcome, reason FROM probes WHERE id = ?1",
            [id],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        Ok(name.map(|name| Outcome::from_columns(&name, reason)))
    }

    pub(crate) fn withdraw_probes_of(&self, session: &str) -> Result<(), Error> {
        self.waiting_ids("session = ?1", session)?
            .iter()
            .try_for_each(|id| self.abandon(id, Outcome::Withdrawn).map(drop))
    }

    /// One statement decides, so of two racing answers exactly one is recorded.
    fn settle(&self, id: &str, outcome: &Outcome, medium: Option<Medium>) -> Result<bool, Error> {
        let (name, reason) = outcome.to_columns();
        let mut update = self.db.prepare(
            "UPDATE probes SET outcome = ?2, reason = ?3, medium = ?4, settled = ?5
             WHERE id = ?1 AND outcome IS NULL AND (?4 IS NULL OR deadline > ?5) RETURNING session",
        )?;
        let values = params![
            id,
            name,
            reason,
            medium.map(Medium::name),
            to_millis(SystemTime::now())
        ];
        let sessions = update
            .query_map(values, |row| row.get(0))?
            .collect::<Result<Vec<String>, _>>()?;
        for session in &sessions {
            let _ = fs::remove_file(self.text_path(id));
            self.ring(session);
        }
        Ok(!sessions.is_empty())
    }

    fn waiting_ids(
        &self,
        condition: &str,
        value: impl rusqlite::ToSql,
    ) -> Result<Vec<String>, Error> {
        let mut query = self.db.prepare(&format!(
            "SELECT id FROM probes WHERE outcome IS NULL AND {condition} ORDER BY asked"
        ))?;
        Ok(query
            .query_map([value], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    fn text_path(&self, id: &str) -> PathBuf {
        self.folder.join(FOLDER).join(id)
    }
}
