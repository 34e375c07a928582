//! Lines for the owner that need no answer, on their way to the phone or to a session's terminal.

use std::fs;

use crate::{Error, Store, wakeup};

/// Its text is already escaped for display.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub id: i64,
    pub session: String,
    pub text: String,
}

impl Store {
    pub fn tell_phone(&self, session: &str, text: &str) -> Result<(), Error> {
        self.add_notice(session, true, text)?;
        self.wake_serve();
        Ok(())
    }

    /// Those that wait for the phone, oldest first.
    pub fn notices(&self) -> Result<Vec<Notice>, Error> {
        let sql = "SELECT id, session, text FROM notices WHERE for_phone ORDER BY id";
        self.rows(sql, [], |row| {
            let (id, session, text) = row.try_into()?;
            Ok(Notice { id, session, text })
        })
    }

    pub fn remove_notice(&self, id: i64) -> Result<(), Error> {
        self.execute("DELETE FROM notices WHERE id = ?1", [id])
    }

    /// Has a session's terminal say why the phone is not hearing from it.
    pub fn tell_terminal(&self, session: &str, text: &str) -> Result<(), Error> {
        self.add_notice(session, false, text)?;
        self.wake(session);
        Ok(())
    }

    /// What has been reported to this session since the last call.
    pub fn take_terminal_notices(&self, session: &str) -> Result<Vec<String>, Error> {
        let sql = "DELETE FROM notices WHERE session = ?1 AND NOT for_phone RETURNING text";
        self.column(sql, [session])
    }

    /// Keeps a line for `zapbox probes` to show while the session runs. If that fails, the terminal
    /// and the phone have it still.
    pub fn save_report(&self, session: &str, text: &str) {
        let _ = fs::write(
            self.wakeup_path(session).with_extension(wakeup::REPORT),
            text,
        );
    }

    /// Those of the running sessions.
    pub fn reports(&self) -> Result<Vec<String>, Error> {
        let path = |id: &str| self.wakeup_path(id).with_extension(wakeup::REPORT);
        let sessions = self.sessions(false)?.into_iter();
        Ok(sessions
            .flat_map(|it| fs::read_to_string(path(&it.id)))
            .collect())
    }

    fn add_notice(&self, session: &str, for_phone: bool, text: &str) -> Result<(), Error> {
        let sql = "INSERT INTO notices (session, for_phone, text) VALUES (?1, ?2, ?3)";
        self.execute(sql, (session, for_phone, text))
    }
}
