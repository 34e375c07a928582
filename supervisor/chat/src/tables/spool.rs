//! The spool: a folder for each conversation's files in transit, both ways. No session can reach it.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use zapbox_store::{Error, SPOOL};
use zapbox_store::{Store, file_error, host_wakeup};

use super::execute;

/// Starts the name of each file that is on its way to the chat.
pub const OUTGOING: &str = "out-";

pub fn folder(store: &Store, conversation: &str) -> Result<PathBuf, Error> {
    let folder = store.folder().join(SPOOL).join(conversation);
    let made = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.map_err(file_error(&folder))?;
    Ok(folder)
}

/// Removes the posts for any chat but the linked one, which nothing would ever send, and the
/// outgoing files that no post names.
pub fn remove_undeliverable(store: &Store) -> Result<(), Error> {
    // While this transaction lasts, no new host can take an order, and so fill its spool.
    store.atomically(|| {
        let sql = "DELETE FROM posts WHERE NOT EXISTS (SELECT 1 FROM conversations AS it, chat_link
            WHERE it.id = conversation AND it.bot = bot_id AND it.chat = chat_link.chat)";
        execute(store, sql, [])?;
        let mut posts = store
            .db()
            .prepare("SELECT 1 FROM posts WHERE conversation = ?1 AND file = ?2")?;
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        let name = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        for folder in list(store.folder().join(SPOOL)) {
            let id = name(&folder);
            // A host copies a file before it adds the post.
            if store.is_listening(&host_wakeup(&id)) {
                continue;
            }
            for file in list(folder.path()).filter(|file| name(file).starts_with(OUTGOING)) {
                if !posts.exists([&id, &name(&file)])? {
                    let _ = fs::remove_file(file.path());
                }
            }
        }
        Ok(())
    })
}
