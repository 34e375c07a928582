//! The link to a chat: the bot, its token, and who may answer where.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};

use crate::{Error, Room, Store, file_error, from_millis};

/// A file of its own, because a deleted row would linger in the database and in copies of it.
const TOKEN_FILE: &str = "chat-token";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChatLink {
    pub api_url: String,
    pub bot_id: i64,
    pub bot_name: String,
    /// Absent until somebody has sent a code.
    pub binding: Option<Binding>,
    /// When the unused code expires, or did.
    pub code_expires: Option<SystemTime>,
    /// The first update that has not been handled.
    pub offset: i64,
}

/// The one chat in which answers count, and the one person whose answers do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub chat: i64,
    pub owner: i64,
    /// Escaped for display. It proves nothing.
    pub owner_name: String,
    pub is_forum: bool,
}

impl ChatLink {
    /// The chat in which answers count, once there is one.
    pub fn room(&self) -> Option<Room> {
        let (bot, chat) = (self.bot_id, self.binding.as_ref()?.chat);
        Some(Room { bot, chat })
    }

    /// Whether a code could still complete a link.
    pub fn awaits_code(&self) -> bool {
        self.code_expires.is_some_and(|end| SystemTime::now() < end)
    }
}

impl Store {
    pub fn chat_link(&self) -> Result<Option<ChatLink>, Error> {
        let sql = "SELECT api_url, bot_id, bot_name, chat, owner, owner_name, is_forum,
            code_expires, update_offset FROM chat_link";
        let link = self.db.query_row(sql, [], |row| {
            let binding = match row.get(3)? {
                Some(chat) => Some(Binding {
                    chat,
                    owner: row.get(4)?,
                    owner_name: row.get(5)?,
                    is_forum: row.get(6)?,
                }),
                None => None,
            };
            Ok(ChatLink {
                api_url: row.get(0)?,
                bot_id: row.get(1)?,
                bot_name: row.get(2)?,
                binding,
                code_expires: row.get::<_, Option<i64>>(7)?.map(from_millis),
                offset: row.get(8)?,
            })
        });
        Ok(link.optional()?)
    }

    /// Whether a chat can answer probes.
    pub fn is_linked(&self) -> bool {
        matches!(self.chat_link(), Ok(Some(link)) if link.binding.is_some())
    }

    pub fn chat_token(&self) -> Result<Option<String>, Error> {
        let path = self.token_path();
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(file_error(&path)),
        }
    }

    /// Saves a bot. The same bot on the same server keeps its link, whatever its token.
    pub fn connect_chat(
        &self,
        api_url: &str,
        bot_id: i64,
        bot_name: &str,
        token: &str,
    ) -> Result<(), Error> {
        // Another bot goes first, so that the new token is never paired with the old server.
        self.db.execute(
            "DELETE FROM chat_link WHERE api_url != ?1 OR bot_id != ?2",
            params![api_url, bot_id],
        )?;
        let turn = self.take_turn()?;
        self.save_token(token)?;
        turn.execute(
            "INSERT INTO chat_link (id, api_url, bot_id, bot_name) VALUES (1, ?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET api_url = ?1, bot_id = ?2, bot_name = ?3",
            params![api_url, bot_id, bot_name],
        )?;
        turn.commit()?;
        self.wake_serve();
        Ok(())
    }

    /// Forgets the bot, its token and its link, and says whether there was one.
    pub fn disconnect_chat(&self) -> Result<bool, Error> {
        let removed = self.db.execute("DELETE FROM chat_link", [])?;
        self.db.execute("DELETE FROM link_tries", [])?;
        self.wake_serve();
        for path in [self.token_path(), self.token_path().with_extension("new")] {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => result.map_err(file_error(&path))?,
            }
        }
        Ok(removed > 0)
    }

    /// Names the bot, because another may have been connected while its updates were handled.
    pub fn set_chat_offset(&self, bot_id: i64, offset: i64) -> Result<(), Error> {
        let sql = "UPDATE chat_link SET update_offset = ?2 WHERE bot_id = ?1";
        self.db.execute(sql, [bot_id, offset])?;
        Ok(())
    }

    /// Follows the linked chat when its id changes, or its topics are turned on or off.
    pub fn move_chat(&self, from: i64, to: i64, is_forum: bool) -> Result<(), Error> {
        let sql = "UPDATE chat_link SET chat = ?2, is_forum = ?3 WHERE chat = ?1";
        self.atomically(|| {
            self.db.execute(sql, params![from, to, is_forum])?;
            self.db.execute(
                "UPDATE conversations SET chat = ?2 WHERE chat = ?1",
                [from, to],
            )?;
            // In the new chat the same id could be a probe's, which progress must never overwrite.
            self.db
                .execute("UPDATE posts SET message = NULL WHERE ?1 != ?2", [from, to])?;
            self.wake_serve();
            Ok(())
        })
    }

    /// A transaction that keeps other writers out from its start.
    pub(crate) fn take_turn(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)
    }

    /// By a rename, so that `serve` never reads half a token.
    fn save_token(&self, token: &str) -> Result<(), Error> {
        let path = self.token_path();
        let draft = path.with_extension("new");
        let save = || {
            let _ = fs::remove_file(&draft);
            let mut file = (File::options().write(true).create_new(true))
                .mode(0o600)
                .open(&draft)?;
            file.write_all(token.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)
        };
        save().map_err(file_error(&path))
    }

    fn token_path(&self) -> PathBuf {
        self.folder.join(TOKEN_FILE)
    }
}
