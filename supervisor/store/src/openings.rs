//! What `zapbox allow` asks of a running session. No chat writes this table.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};
use zapbox_base::{Opening, OpeningKind};

use crate::{Error, Store};

/// Its texts are safe to show.
#[derive(Serialize, Deserialize)]
pub enum OpeningReply {
    /// With what the flag would have said at the start.
    InForce(Vec<String>),
    /// Why, and the command that resumes the agent with it, if a command started the session.
    NeedsRestart(String, Option<String>),
    Refused(String),
}

impl Store {
    /// Returns the number under which the reply will stand.
    pub fn request_opening(&self, session: &str, opening: &Opening) -> Result<i64, Error> {
        let sql = "INSERT INTO openings (session, kind, target) VALUES (?1, ?2, ?3)";
        let values = (session, opening.kind.name(), opening.target.as_bytes());
        let id = self.insert(sql, values)?;
        self.wake(session);
        Ok(id)
    }

    pub fn requested_openings(&self, session: &str) -> Result<Vec<(i64, Opening)>, Error> {
        let sql = "SELECT id, kind, target FROM openings WHERE session = ?1 AND reply IS NULL";
        let rows = self.rows(sql, [session], |row| {
            let (id, kind, target): (_, String, Vec<u8>) = row.try_into()?;
            Ok(OpeningKind::named(&kind).map(|kind| (id, kind.of(OsStr::from_bytes(&target)))))
        });
        Ok(rows?.into_iter().flatten().collect())
    }

    pub fn reply_to_opening(&self, id: i64, reply: &OpeningReply) -> Result<(), Error> {
        let sql = "UPDATE openings SET reply = ?2 WHERE id = ?1";
        self.execute(sql, (id, serde_json::to_string(reply).ok()))
    }

    pub fn opening_reply(&self, id: i64) -> Result<Option<OpeningReply>, Error> {
        let text: Option<String> = self.value("SELECT reply FROM openings WHERE id = ?1", [id])?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    pub fn remove_opening(&self, id: i64) -> Result<(), Error> {
        self.execute("DELETE FROM openings WHERE id = ?1", [id])
    }
}
