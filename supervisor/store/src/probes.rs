//! Probes and their answers.
//!
//! A command can hold a secret, so its row keeps nothing of it. The text lies in a file of its
//! own, which is removed when the probe is settled; a deleted row would linger in the database's log.

use std::fs::{self};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use zapbox_base::paths;

use crate::ledger::answer_event;
use crate::{
    Answer, Error, Event, Medium, Outcome, Store, create_private_file, file_error, to_millis,
};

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
    /// What an allowance given in answer would cover.
    pub allowance: String,
    /// What the action would change, where its files tell.
    pub stake: Option<String>,
    /// When it goes to the phone.
    pub send_at: SystemTime,
    pub deadline: SystemTime,
}

pub const NETWORK_RULE: &str = "floor:network";
/// "Always" can answer these rules, and a probe whose allowance starts with a saved scope.
const SAVED_RULES: [&str; 2] = [NETWORK_RULE, "floor:read"];
pub const BUILD_FOLDER_SCOPE: &str = "floor:unsaved in the build folder";
const SAVED_SCOPES: [&str; 2] = [BUILD_FOLDER_SCOPE, zapbox_base::OWN_REMOVALS];

impl Probe {
    pub fn offers_always(&self) -> bool {
        SAVED_RULES.contains(&self.rule.as_str())
            || SAVED_SCOPES.iter().any(|it| self.allowance.starts_with(it))
    }

    /// Whether the owner would read the same question.
    pub fn asks_the_same_as(&self, other: &Probe) -> bool {
        self.rule == other.rule
            && self.reason == other.reason
            && self.action == other.action
            && self.cwd == other.cwd
            && self.allowance == other.allowance
    }
}

impl Store {
    /// `ask` is its entry in the ledger.
    pub fn add_probe(&self, probe: &Probe, ask: Event) -> Result<(), Error> {
        // The row comes first, so that a text without a waiting row is always one to remove.
        let sql = "INSERT INTO probes (id, session, rule, asked, deadline) VALUES (?, ?, ?, ?, ?)";
        self.atomically(|| {
            let [asked, deadline] = [self.now(), probe.deadline].map(to_millis);
            self.execute(
                sql,
                (&probe.id, &probe.session, &probe.rule, asked, deadline),
            )?;
            self.record(&[self.entry_now(&probe.session, ask)])
        })?;
        let path = self.text_path(&probe.id);
        let write = || create_private_file(&path)?.write_all(&serde_json::to_vec(probe)?);
        write().map_err(file_error(&path))?;
        // A stop may have settled it while it had no text to remove.
        if self.outcome(&probe.id)?.is_some() {
            let _ = fs::remove_file(path);
        }
        self.wake_serve();
        Ok(())
    }

    /// The probes that can still be answered, oldest first.
    pub fn waiting_probes(&self) -> Result<Vec<Probe>, Error> {
        self.close_crashed()?;
        let sql = "SELECT id FROM probes WHERE outcome IS NULL AND deadline > ?1 ORDER BY asked";
        let ids: Vec<String> = self.column(sql, [to_millis(self.now())])?;
        Ok(ids.iter().filter_map(|id| self.waiting_probe(id)).collect())
    }

    /// A probe without a whole text is being added or settled this moment.
    fn waiting_probe(&self, id: &str) -> Option<Probe> {
        serde_json::from_slice(&fs::read(self.text_path(id)).ok()?).ok()
    }

    /// The probe that a prefix names. One that waits is preferred to those that are settled.
    pub fn find_probe(&self, prefix: &str) -> Result<String, Error> {
        self.find("probe", "outcome IS NULL", prefix)
    }

    /// Records the owner's answer, on disk, if it is the first and in time.
    pub fn answer(&self, id: &str, answer: Answer, medium: Medium) -> Result<(), Error> {
        // A saved scope can be allowed always, and not denied so.
        let can_be_saved = |probe: Probe| match answer {
            Answer::Deny { .. } => SAVED_RULES.contains(&probe.rule.as_str()),
            _ => probe.offers_always(),
        };
        if answer.span() == Some(crate::Span::Always)
            && self.outcome(id)?.is_none()
            && !self.waiting_probe(id).is_some_and(can_be_saved)
        {
            return Err(Error::NotForAlways(id.to_owned()));
        }
        if self.durably(|| self.settle(id, &Outcome::Answered(answer), Some(medium)))? {
            return Ok(());
        }
        Err(Error::Settled {
            id: id.to_owned(),
            outcome: self.abandon(id, Outcome::Expired)?,
        })
    }

    /// Ends a probe that nobody answered. Returns how it really ended: an answer may have come first.
    pub fn abandon(&self, id: &str, outcome: Outcome) -> Result<Outcome, Error> {
        let settle = || self.settle(id, &outcome, None);
        // Only then does the action run, and its verdict must be on disk before it does.
        if outcome == Outcome::Covered {
            self.durably(settle)?;
        } else {
            settle()?;
        }
        Ok(self.outcome(id)?.unwrap_or(outcome))
    }

    /// `None` while the probe waits.
    pub fn outcome(&self, id: &str) -> Result<Option<Outcome>, Error> {
        let sql = "SELECT outcome, reason, span FROM probes WHERE id = ?1";
        let (name, reason, span): (Option<String>, _, _) =
            self.db.query_row(sql, [id], |row| row.try_into())?;
        Ok(name.map(|name| Outcome::from_columns((name, reason, span))))
    }

    /// Denies all that a session waits for.
    pub fn withdraw_probes_of(&self, session: &str) -> Result<(), Error> {
        let sql = "SELECT id FROM probes WHERE outcome IS NULL AND session = ?1 ORDER BY asked";
        for id in self.column::<String>(sql, [session])? {
            self.abandon(&id, Outcome::Withdrawn)?;
        }
        Ok(())
    }

    /// One statement decides, so of two racing answers exactly one is recorded, with its entry.
    fn settle(&self, id: &str, outcome: &Outcome, medium: Option<Medium>) -> Result<bool, Error> {
        let (name, reason, span) = outcome.to_columns();
        let sql =
            "UPDATE probes SET outcome = ?2, reason = ?3, medium = ?4, settled = ?5, span = ?6
             WHERE id = ?1 AND outcome IS NULL AND (?4 IS NULL OR deadline > ?5)
             RETURNING session, rule, settled - asked";
        let is_first = self.atomically(|| -> Result<bool, Error> {
            let now = to_millis(self.now());
            let values = (id, name, reason, medium.map(Medium::name), now, span);
            let Some((session, rule, waited)) = self.row::<(String, _, _)>(sql, values)? else {
                return Ok(false);
            };
            self.wake(&session);
            self.wake_serve();
            let answer = answer_event(id, rule, waited, outcome, medium);
            self.record(&[self.entry_now(&session, answer)])?;
            Ok(true)
        })?;
        if is_first {
            let _ = fs::remove_file(self.text_path(id));
        }
        Ok(is_first)
    }

    /// Removes the texts that were left by a crash between a probe's settling and its text's removal.
    pub(crate) fn remove_stale_texts(&self) -> Result<(), Error> {
        let sql = "SELECT 1 FROM probes WHERE id = ?1 AND outcome IS NULL";
        for id in paths::entries(&self.folder.join(FOLDER)) {
            if !self.exists(sql, [id.to_string_lossy()])? {
                let _ = fs::remove_file(self.text_path(id));
            }
        }
        Ok(())
    }

    fn text_path(&self, id: impl AsRef<Path>) -> PathBuf {
        self.folder.join(FOLDER).join(id)
    }
}
