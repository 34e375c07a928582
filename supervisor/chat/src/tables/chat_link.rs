//! The link to a chat: the bot, its token, and who may answer where.

use std::fs::{self};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use zapbox_store::{Error, Store, create_private_file, file_error, from_millis};

use super::{Room, spool};

/// A file of its own, because a deleted row would linger in the database and in copies of it.
const TOKEN_FILE: &str = "chat-token";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatLink {
    /// As [`Platform::NAME`](crate::platform::Platform::NAME).
    pub platform: String,
    pub api_url: String,
    pub bot_id: String,
    pub bot_name: String,
    /// Absent until somebody has sent a code.
    pub binding: Option<Binding>,
    /// When the unused code expires, or did.
    pub code_expires: Option<SystemTime>,
    /// Whether a code could still complete a link, when this was read.
    pub awaits_code: bool,
    /// Where in the platform's events to go on, in the platform's own terms.
    pub cursor: Option<String>,
}

/// The one chat in which answers count, and the one person whose answers do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub chat: String,
    pub owner: String,
    /// Escaped for display. It proves nothing.
    pub owner_name: String,
    pub has_topics: bool,
}

impl ChatLink {
    /// The linked room, if this is the linked owner acting in it.
    pub fn owners_room(&self, sender: &str, chat: &str) -> Option<Room> {
        let binding = self.binding.as_ref()?;
        self.room()
            .filter(|_| binding.owner == sender && binding.chat == chat)
    }

    /// The chat in which answers count, once there is one.
    pub fn room(&self) -> Option<Room> {
        let (bot, chat) = (self.bot_id.clone(), self.binding.as_ref()?.chat.clone());
        Some(Room { bot, chat })
    }
}

pub fn get(store: &Store) -> Result<Option<ChatLink>, Error> {
    let mut links = store.rows("SELECT * FROM chat_link LIMIT 1", [], |row| {
        let binding = match row.get("chat")? {
            Some(chat) => Some(Binding {
                chat,
                owner: row.get("owner")?,
                owner_name: row.get("owner_name")?,
                has_topics: row.get("has_topics")?,
            }),
            None => None,
        };
        let code_expires = row.get::<_, Option<i64>>("code_expires")?.map(from_millis);
        Ok(ChatLink {
            platform: row.get("platform")?,
            api_url: row.get("api_url")?,
            bot_id: row.get("bot_id")?,
            bot_name: row.get("bot_name")?,
            binding,
            code_expires,
            awaits_code: code_expires.is_some_and(|end| store.now() < end),
            cursor: row.get("cursor")?,
        })
    })?;
    Ok(links.pop())
}

/// The link with its token, if a bot is connected.
pub fn with_token(store: &Store) -> Result<Option<(ChatLink, String)>, Error> {
    Ok(get(store)?.zip(token(store)?))
}

/// Whether a chat can answer probes.
pub fn is_linked(store: &Store) -> bool {
    get(store).is_ok_and(|link| link.is_some_and(|link| link.binding.is_some()))
}

pub fn token(store: &Store) -> Result<Option<String>, Error> {
    let path = token_path(store);
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(file_error(&path)),
    }
}

/// Saves a bot. The same bot on the same server keeps its link, whatever its token.
pub fn connect(
    store: &Store,
    platform: &str,
    api_url: &str,
    bot_id: &str,
    bot_name: &str,
    token: &str,
) -> Result<(), Error> {
    // Another bot goes first, so that the new token is never paired with the old server.
    let sql = "DELETE FROM chat_link WHERE (platform, api_url, bot_id) != (?1, ?2, ?3)";
    store.execute(sql, [platform, api_url, bot_id])?;
    let sql = "INSERT INTO chat_link (platform, api_url, bot_id, bot_name) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET bot_name = ?4";
    store.atomically(|| {
        save_token(store, token)?;
        store.wake_serve();
        store.execute(sql, [platform, api_url, bot_id, bot_name])
    })
}

/// Forgets the bot, its token, its link and what it had yet to send, and says whether there was one.
pub fn disconnect(store: &Store) -> Result<bool, Error> {
    let was_connected = store.changes("DELETE FROM chat_link", [])?;
    store.execute("DELETE FROM link_tries", [])?;
    store.wake_serve();
    for path in [token_path(store), token_path(store).with_extension("new")] {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result.map_err(file_error(&path))?,
        }
    }
    spool::remove_undeliverable(store)?;
    Ok(was_connected)
}

/// Names the bot, because another may have been connected while its updates were handled.
pub fn set_cursor(store: &Store, bot_id: &str, cursor: &str) -> Result<(), Error> {
    let sql = "UPDATE chat_link SET cursor = ?2 WHERE bot_id = ?1";
    store.execute(sql, [bot_id, cursor])
}

/// Follows the linked chat when its id changes, or its topics are turned on or off.
pub fn move_chat(store: &Store, from: &str, to: &str, has_topics: bool) -> Result<(), Error> {
    let sql = "UPDATE chat_link SET chat = ?2, has_topics = ?3 WHERE chat = ?1";
    store.atomically(|| {
        store.execute(sql, (from, to, has_topics))?;
        let sql = "UPDATE conversations SET chat = ?2 WHERE chat = ?1";
        store.execute(sql, [from, to])?;
        // In the new chat the same id could be a probe's, which progress must never overwrite.
        store.execute("UPDATE posts SET message = NULL WHERE ?1 != ?2", [from, to])?;
        store.wake_serve();
        Ok(())
    })
}

/// By a rename, so that `serve` never reads half a token.
fn save_token(store: &Store, token: &str) -> Result<(), Error> {
    let path = token_path(store);
    let draft = path.with_extension("new");
    let save = || {
        let _ = fs::remove_file(&draft);
        let mut file = create_private_file(&draft)?;
        file.write_all(token.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    };
    save().map_err(file_error(&path))
}

fn token_path(store: &Store) -> PathBuf {
    store.folder().join(TOKEN_FILE)
}
