//! What sessions and conversations have been doing, with none of their words.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use zapbox_store::{Error, Store, to_millis};

/// Of a conversation's session.
pub struct Activity {
    pub session: String,
    pub agent: String,
    /// `working` while a prompt runs or waits, `idle`, or how the session ended.
    pub status: String,
    /// While it is idle, this differs from one turn to the next.
    pub turn: Option<u32>,
}

#[derive(Serialize)]
pub struct ProbeCounts {
    probes: u32,
    approved: u32,
    denied: u32,
}

/// Of those that are live, or have ended since `since`. Oldest first.
pub fn since(store: &Store, since: SystemTime) -> Result<Vec<Activity>, Error> {
    let sql = "SELECT sessions.id, conversations.agent, turn_checkpoint,
            CASE WHEN ended NOT NULL THEN status
                WHEN conversations.id IN (SELECT conversation FROM orders WHERE kind = 'prompt')
                THEN 'working' ELSE 'idle' END
        FROM (SELECT id FROM sessions WHERE ended IS NULL
            UNION ALL SELECT id FROM sessions WHERE ended >= ?1) AS recent
        CROSS JOIN sessions ON sessions.id = recent.id
        CROSS JOIN conversation_sessions AS served ON served.session = recent.id
        CROSS JOIN conversations ON conversations.id = served.conversation
        ORDER BY started";
    store.rows(sql, [to_millis(since)], |row| {
        let (session, agent, turn, status): (_, _, Option<u32>, String) = row.try_into()?;
        let turn = turn.filter(|_| status == "idle");
        Ok(Activity {
            session,
            agent,
            status,
            turn,
        })
    })
}

pub fn count_probes(store: &Store, session: &str) -> Result<ProbeCounts, Error> {
    let sql = "SELECT count(*), count(outcome),
            count(*) FILTER (WHERE outcome IN ('approved', 'allowed', 'saved', 'covered'))
        FROM probes WHERE session = ?1";
    let (probes, settled, approved): (_, u32, _) = store.row(sql, [session])?.unwrap_or_default();
    Ok(ProbeCounts {
        probes,
        approved,
        denied: settled - approved,
    })
}

/// The projects that have had a session or a conversation, the latest first.
pub fn recent_projects(store: &Store) -> Result<Vec<PathBuf>, Error> {
    // It steps through an index from one project to the next, however many rows each has.
    let latest_in = |table: &str, time: &str| {
        format!(
            "SELECT place, (SELECT max({time}) FROM {table} WHERE project = place) AS used
             FROM (WITH places (place) AS (SELECT min(project) FROM {table} UNION ALL
                 SELECT (SELECT min(project) FROM {table} WHERE project > place)
                 FROM places WHERE place NOT NULL) SELECT place FROM places)"
        )
    };
    let sql = format!(
        "SELECT place FROM ({} UNION ALL {}) WHERE place NOT NULL GROUP BY place ORDER BY max(used) DESC",
        latest_in("sessions", "started"),
        latest_in("conversations", "active")
    );
    store.rows(&sql, [], |row| Ok(OsString::from_vec(row.get(0)?).into()))
}
