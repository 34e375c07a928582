//! What the sessions of conversations are doing, with none of their words.

use std::time::SystemTime;

use zapbox_store::Error;
use zapbox_store::{Status, Store, to_millis};

use super::select_all;

pub struct Activity {
    pub session: String,
    pub agent: String,
    pub status: Status,
    /// Whether a prompt runs or waits.
    pub has_prompt: bool,
    /// Differs from one turn to the next.
    pub turn: Option<u32>,
}

/// Of those that are live, or have ended since `since`. Oldest first.
pub fn since(store: &Store, since: SystemTime) -> Result<Vec<Activity>, Error> {
    select_all(
        store,
        "SELECT sessions.id, conversations.agent, status, turn_checkpoint,
             conversations.id IN (SELECT conversation FROM orders WHERE kind = 'prompt')
         FROM (SELECT id FROM sessions WHERE ended IS NULL
             UNION ALL SELECT id FROM sessions WHERE ended >= ?1) AS recent
         CROSS JOIN sessions ON sessions.id = recent.id
         CROSS JOIN conversation_sessions AS served ON served.session = recent.id
         CROSS JOIN conversations ON conversations.id = served.conversation
         ORDER BY started",
        [to_millis(since)],
        |row| {
            Ok(Activity {
                session: row.get(0)?,
                agent: row.get(1)?,
                status: Status::named(&row.get::<_, String>(2)?),
                turn: row.get(3)?,
                has_prompt: row.get(4)?,
            })
        },
    )
}

/// How many probes a session has raised, how many were approved, and how many were not.
pub fn count_probes(store: &Store, session: &str) -> Result<[u32; 3], Error> {
    let sql = "SELECT count(*), count(outcome),
            count(*) FILTER (WHERE outcome IN ('approved', 'allowed', 'saved', 'covered'))
        FROM probes WHERE session = ?1";
    let (asked, settled, approved): (u32, u32, u32) =
        store.db().query_row(sql, [session], |row| row.try_into())?;
    Ok([asked, approved, settled - approved])
}
