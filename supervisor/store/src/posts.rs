//! Posts: what a conversation has to say, on its way from the host to the chat.
//!
//! A post's text is scrubbed before it comes here, and removed once it is delivered.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use rusqlite::{OptionalExtension, params};

use crate::{Error, Room, Store, file_error};

pub(crate) const SPOOL: &str = "spool";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub id: i64,
    pub conversation: String,
    pub kind: PostKind,
    /// Of a document, the name to show.
    pub text: String,
    /// A document's name in the conversation's [spool](Store::spool).
    pub file: Option<String>,
    /// Whether it goes as a file: a document, or a text that is too long for pages.
    pub is_file: bool,
    /// How many of its pages have been delivered.
    pub pages_sent: u32,
    /// The message that shows a progress post.
    pub message: Option<i64>,
    /// Rises each time a progress post is rewritten.
    pub revision: i64,
}

/// Enough of a [`Post`] to decide when it goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DuePost {
    pub id: i64,
    pub conversation: String,
    pub kind: PostKind,
    pub is_file: bool,
    pub has_message: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostKind {
    /// A turn's tool calls. One message, edited.
    Progress,
    /// A unified diff.
    Diff,
    Note,
    /// Only our own words, so a command in them may be one that a tap sends.
    Offer,
    /// The agent's Markdown.
    Answer,
    Failure,
    Document,
}

impl PostKind {
    /// Only these are worth a notification.
    pub fn ends_turn(self) -> bool {
        matches!(self, PostKind::Answer | PostKind::Failure)
    }

    fn name(self) -> &'static str {
        match self {
            PostKind::Progress => "progress",
            PostKind::Diff => "diff",
            PostKind::Note => "note",
            PostKind::Offer => "offer",
            PostKind::Answer => "answer",
            PostKind::Failure => "failure",
            PostKind::Document => "document",
        }
    }

    fn named(name: &str) -> PostKind {
        use PostKind::*;
        let known = [Progress, Diff, Offer, Answer, Failure, Document];
        (known.into_iter().find(|kind| kind.name() == name)).unwrap_or(Note)
    }
}

impl Store {
    /// Returns its id.
    pub fn add_post(&self, conversation: &str, kind: PostKind, text: &str) -> Result<i64, Error> {
        self.insert_post(conversation, kind, text, None)
    }

    pub fn add_document(&self, conversation: &str, name: &str, file: &str) -> Result<i64, Error> {
        self.insert_post(conversation, PostKind::Document, name, Some(file))
    }

    /// Gives a progress post new text. False if the post is gone.
    pub fn rewrite_post(&self, id: i64, text: &str) -> Result<bool, Error> {
        let sql = "UPDATE posts SET text = ?2, revision = revision + 1 WHERE id = ?1";
        let changed = self.db.execute(sql, params![id, text])?;
        self.wake_serve();
        Ok(changed == 1)
    }

    /// Each conversation's oldest post that the chat has yet to see, and any progress; oldest first.
    pub fn due_posts(&self, room: Room) -> Result<Vec<DuePost>, Error> {
        let mut query = self.db.prepare(
            "SELECT posts.id, conversation, kind, is_file, message NOT NULL
             FROM posts CROSS JOIN conversations ON conversations.id = conversation
             WHERE bot = ?1 AND chat = ?2 AND posts.id IN (SELECT min(id) FROM posts INDEXED BY due_posts
                 WHERE kind != 'progress' OR revision > shown GROUP BY conversation, kind = 'progress')
             ORDER BY posts.id",
        )?;
        let posts = query.query_map([room.bot, room.chat], |row| {
            Ok(DuePost {
                id: row.get(0)?,
                conversation: row.get(1)?,
                kind: PostKind::named(&row.get::<_, String>(2)?),
                is_file: row.get(3)?,
                has_message: row.get(4)?,
            })
        })?;
        Ok(posts.collect::<Result<_, _>>()?)
    }

    pub fn post(&self, id: i64) -> Result<Option<Post>, Error> {
        let found = self
            .db
            .query_row("SELECT * FROM posts WHERE id = ?1", [id], |row| {
                Ok(Post {
                    id,
                    conversation: row.get("conversation")?,
                    kind: PostKind::named(&row.get::<_, String>("kind")?),
                    text: row.get("text")?,
                    file: row.get("file")?,
                    is_file: row.get("is_file")?,
                    pages_sent: row.get("pages_sent")?,
                    message: row.get("message")?,
                    revision: row.get("revision")?,
                })
            });
        Ok(found.optional()?)
    }

    pub fn count_page(&self, id: i64) -> Result<(), Error> {
        self.change_post(id, "pages_sent = pages_sent + 1")
    }

    /// No more of its pages are sent. Its whole text goes as a file.
    pub fn send_post_as_file(&self, id: i64) -> Result<(), Error> {
        self.change_post(id, "is_file = 1")
    }

    /// Puts the reason why a post cannot be sent in its place.
    pub fn fail_post(&self, id: i64, text: &str) -> Result<(), Error> {
        let sql = "UPDATE posts SET kind = 'failure', text = ?2, file = NULL, is_file = 0, pages_sent = 0 WHERE id = ?1";
        self.db.execute(sql, params![id, text])?;
        Ok(())
    }

    /// A progress post is not due until it is rewritten.
    pub fn skip_progress(&self, id: i64) -> Result<(), Error> {
        self.change_post(id, "shown = revision")
    }

    /// A progress post's message is gone, so it needs a new one.
    pub fn forget_message(&self, id: i64) -> Result<(), Error> {
        self.change_post(id, "message = NULL")
    }

    /// Records that `message` shows this revision of a progress post.
    pub fn mark_shown(&self, post: &Post, message: Option<i64>) -> Result<(), Error> {
        let sql = "UPDATE posts SET shown = ?2, message = ?3 WHERE id = ?1";
        self.db
            .execute(sql, params![post.id, post.revision, message])?;
        Ok(())
    }

    pub fn remove_post(&self, id: i64) -> Result<(), Error> {
        self.db.execute("DELETE FROM posts WHERE id = ?1", [id])?;
        Ok(())
    }

    /// The folder for a conversation's files in transit, both ways. No session can reach it.
    pub fn spool(&self, conversation: &str) -> Result<PathBuf, Error> {
        let folder = self.folder.join(SPOOL).join(conversation);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(file_error(&folder))?;
        Ok(folder)
    }

    fn change_post(&self, id: i64, change: &'static str) -> Result<(), Error> {
        self.db
            .execute(&format!("UPDATE posts SET {change} WHERE id = ?1"), [id])?;
        Ok(())
    }

    fn insert_post(
        &self,
        conversation: &str,
        kind: PostKind,
        text: &str,
        file: Option<&str>,
    ) -> Result<i64, Error> {
        if kind == PostKind::Progress {
            // A conversation keeps only its latest turn's.
            let sql = "DELETE FROM posts WHERE conversation = ?1 AND kind = 'progress'";
            self.db.execute(sql, [conversation])?;
        }
        self.db.execute(
            "INSERT INTO posts (conversation, kind, text, file, is_file) VALUES (?1, ?2, ?3, ?4, ?4 NOT NULL)",
            params![conversation, kind.name(), text, file],
        )?;
        self.wake_serve();
        Ok(self.db.last_insert_rowid())
    }
}
