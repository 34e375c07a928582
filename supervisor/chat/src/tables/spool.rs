//! The spool: a folder for each conversation's files in transit, both ways. No session can reach it.

use std::fs;
use std::path::PathBuf;

use zapbox_base::paths;
use zapbox_store::{Error, Store, make_private_folder};

use super::orders;

/// Starts the name of each file that is on its way to the chat.
pub const OUTGOING: &str = "out-";

pub(super) fn root(store: &Store) -> PathBuf {
    store.folder().join("spool")
}

pub fn folder(store: &Store, conversation: &str) -> Result<PathBuf, Error> {
    let folder = root(store).join(conversation);
    make_private_folder(&folder).map(|()| folder)
}

/// Removes the posts for any chat but the linked one, which nothing would ever send, and the
/// outgoing files that no post names.
pub fn remove_undeliverable(store: &Store) -> Result<(), Error> {
    // While this transaction lasts, no new host can take an order, and so fill its spool.
    store.atomically(|| {
        let sql = "DELETE FROM posts WHERE NOT EXISTS (SELECT 1 FROM conversations AS it, chat_link
            WHERE it.id = conversation AND it.bot = bot_id AND it.chat = chat_link.chat)";
        store.execute(sql, [])?;
        let posted = "SELECT 1 FROM posts WHERE conversation = ?1 AND file = ?2";
        for id in paths::entries(&root(store)) {
            let (folder, id) = (root(store).join(&id), id.to_string_lossy());
            // A host copies a file before it adds the post.
            if orders::is_hosted(store, &id) {
                continue;
            }
            for file in paths::entries(&folder) {
                let name = file.to_string_lossy();
                if name.starts_with(OUTGOING) && !store.exists(posted, [&id, &name])? {
                    let _ = fs::remove_file(folder.join(file));
                }
            }
        }
        Ok(())
    })
}
