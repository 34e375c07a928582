//! Lines for the owner that need no answer, on their way to the phone or to a session's terminal.

use rusqlite::params;

use crate::{Error, Store};

/// Its text is already escaped for display.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub id: i64,
    pub session: String,
    pub text: String,
}

impl Store {
    /// Whether a chat can answer probes.
    pub fn is_linked(&self) -> bool {
        let sql = "SELECT 1 FROM chat_link WHERE chat NOT NULL";
        self.db.query_row(sql, [], |_| Ok(())).is_ok()
    }

    pub fn tell_phone(&self, session: &str, text: &str) -> Result<(), Error> {
        self.add_notice(session, true, text)?;
        self.wake_serve();
        Ok(())
    }

    /// Those that wait for the phone, oldest first.
    pub fn notices(&self) -> Result<Vec<Notice>, Error> {
        let mut query = self
            .db
            .prepare("SELECT id, session, text FROM notices WHERE for_phone ORDER BY id")?;
        let notices = query.query_map([], |row| {
            Ok(Notice {
                id: row.get(0)?,
                session: row.get(1)?,
                text: row.get(2)?,
            })
        })?;
        Ok(notices.collect::<Result<_, _>>()?)
    }

    pub fn remove_notice(&self, id: i64) -> Result<(), Error> {
        self.db.execute("DELETE FROM notices WHERE id = ?1", [id])?;
        Ok(())
    }

    /// Has a session's terminal say why the phone is not hearing from it.
    pub fn tell_terminal(&self, session: &str, text: &str) -> Result<(), Error> {
        self.add_notice(session, false, text)?;
        self.wake(session);
        Ok(())
    }

    /// What has been reported to this session since the last call.
    pub fn take_terminal_notices(&self, session: &str) -> Result<Vec<String>, Error> {
        let mut query = self
            .db
            .prepare("DELETE FROM notices WHERE session = ?1 AND NOT for_phone RETURNING text")?;
        Ok(query
            .query_map([session], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    fn add_notice(&self, session: &str, for_phone: bool, text: &str) -> Result<(), Error> {
        self.db.execute(
            "INSERT INTO notices (session, for_phone, text) VALUES (?1, ?2, ?3)",
            params![session, for_phone, text],
        )?;
        Ok(())
    }
}
