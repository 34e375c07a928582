//! What goes from the chat's tables when the store forgets old sessions.

use std::fs;

use zapbox_base::paths;
use zapbox_store::{Error, Store};

use super::{orders, spool};

/// A row goes before the row through which it is found.
const OF_OLD_SESSIONS: [&str; 4] = [
    "buttons WHERE delivery IN (SELECT deliveries.id FROM probes
        JOIN deliveries ON probe = probes.id WHERE session IN old)",
    "deliveries WHERE probe IN (SELECT id FROM probes WHERE session IN old)",
    // A conversation shares the id of its first session, and keeps its topic.
    "topics WHERE session IN old AND session NOT IN (SELECT id FROM conversations)",
    "conversation_sessions WHERE session IN old",
];

/// A conversation that closed long ago also loses what it never delivered. Its row stays, so that
/// its topic still knows its agent.
pub fn forget(store: &Store, sessions: &str, before: i64) -> Result<(), Error> {
    for rows in OF_OLD_SESSIONS {
        let sql = format!("WITH old AS (SELECT value FROM json_each(?1)) DELETE FROM {rows}");
        store.execute(&sql, [sessions])?;
    }
    let closed = "SELECT 1 FROM conversations WHERE NOT is_open AND active < ?1 AND id =";
    let sql = format!("DELETE FROM posts WHERE EXISTS ({closed} conversation)");
    store.execute(&sql, [before])?;
    for name in paths::entries(&spool::root(store)) {
        // Beside each folder lies its host's lock.
        let folder = spool::root(store).join(name).with_extension("");
        let id = folder.file_name().unwrap_or_default().to_string_lossy();
        if store.exists(&format!("{closed} ?2"), (before, &id))? && !orders::is_hosted(store, &id) {
            let _ = fs::remove_dir_all(&folder);
            let _ = fs::remove_file(folder.with_extension("lock"));
        }
    }
    Ok(())
}
