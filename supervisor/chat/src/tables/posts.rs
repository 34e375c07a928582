//! Posts: what a conversation has to say, on its way from the host to the chat.
//!
//! A post's text is scrubbed before it comes here, and removed once it is delivered.

use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};
use zapbox_store::Error;
use zapbox_store::Store;

use super::{Room, execute, from_name, select_all, to_name};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub id: i64,
    pub conversation: String,
    pub kind: PostKind,
    /// Of a document, the name to show.
    pub text: String,
    /// A document's name in the conversation's [spool](super::spool).
    pub file: Option<String>,
    /// Whether it goes as a file: a document, or a text that is too long for pages.
    pub is_file: bool,
    /// How many of its pages have been delivered.
    pub pages_sent: u32,
    /// The message that shows a progress post.
    pub message: Option<String>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
}

/// Returns its id.
pub fn add(store: &Store, conversation: &str, kind: PostKind, text: &str) -> Result<i64, Error> {
    insert(store, conversation, kind, text, None)
}

pub fn add_document(
    store: &Store,
    conversation: &str,
    name: &str,
    file: &str,
) -> Result<i64, Error> {
    insert(store, conversation, PostKind::Document, name, Some(file))
}

/// Gives a progress post new text. False if the post is gone.
pub fn rewrite(store: &Store, id: i64, text: &str) -> Result<bool, Error> {
    let sql = "UPDATE posts SET text = ?2, revision = revision + 1 WHERE id = ?1";
    let changed = store.db().execute(sql, params![id, text])?;
    store.wake_serve();
    Ok(changed == 1)
}

/// Each conversation's oldest post that the chat has yet to see, and any progress; oldest first.
pub fn due(store: &Store, room: &Room) -> Result<Vec<DuePost>, Error> {
    select_all(store,
        "SELECT posts.id, conversation, kind, is_file, message NOT NULL
         FROM posts CROSS JOIN conversations ON conversations.id = conversation
         WHERE bot = ?1 AND chat = ?2 AND posts.id IN (SELECT min(id) FROM posts INDEXED BY due_posts
             WHERE kind != 'progress' OR revision > shown GROUP BY conversation, kind = 'progress')
         ORDER BY posts.id", params![room.bot, room.chat], |row| {
        Ok(DuePost {
            id: row.get(0)?,
            conversation: row.get(1)?,
            kind: from_name(row.get(2)?).unwrap_or(PostKind::Note),
            is_file: row.get(3)?,
            has_message: row.get(4)?,
        })
    })
}

pub fn get(store: &Store, id: i64) -> Result<Option<Post>, Error> {
    let found = store
        .db()
        .query_row("SELECT * FROM posts WHERE id = ?1", [id], |row| {
            Ok(Post {
                id,
                conversation: row.get("conversation")?,
                kind: from_name(row.get("kind")?).unwrap_or(PostKind::Note),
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

pub fn count_page(store: &Store, id: i64) -> Result<(), Error> {
    change(store, id, "pages_sent = pages_sent + 1")
}

/// No more of its pages are sent. Its whole text goes as a file.
pub fn send_as_file(store: &Store, id: i64) -> Result<(), Error> {
    change(store, id, "is_file = 1")
}

/// Puts the reason why a post cannot be sent in its place.
pub fn fail(store: &Store, id: i64, text: &str) -> Result<(), Error> {
    let sql = "UPDATE posts SET kind = 'failure', text = ?2, file = NULL, is_file = 0, pages_sent = 0 WHERE id = ?1";
    execute(store, sql, params![id, text])
}

/// A progress post is not due until it is rewritten.
pub fn skip_progress(store: &Store, id: i64) -> Result<(), Error> {
    change(store, id, "shown = revision")
}

/// A progress post's message is gone, so it needs a new one.
pub fn forget_message(store: &Store, id: i64) -> Result<(), Error> {
    change(store, id, "message = NULL")
}

/// Records that `message` shows this revision of a progress post.
pub fn mark_shown(store: &Store, post: &Post, message: Option<&str>) -> Result<(), Error> {
    let sql = "UPDATE posts SET shown = ?2, message = ?3 WHERE id = ?1";
    execute(store, sql, params![post.id, post.revision, message])
}

pub fn remove(store: &Store, id: i64) -> Result<(), Error> {
    execute(store, "DELETE FROM posts WHERE id = ?1", [id])
}

fn change(store: &Store, id: i64, change: &'static str) -> Result<(), Error> {
    execute(
        store,
        &format!("UPDATE posts SET {change} WHERE id = ?1"),
        [id],
    )
}

fn insert(
    store: &Store,
    conversation: &str,
    kind: PostKind,
    text: &str,
    file: Option<&str>,
) -> Result<i64, Error> {
    if kind == PostKind::Progress {
        // A conversation keeps only its latest turn's.
        let sql = "DELETE FROM posts WHERE conversation = ?1 AND kind = 'progress'";
        store.db().execute(sql, [conversation])?;
    }
    store.db().execute(
        "INSERT INTO posts (conversation, kind, text, file, is_file) VALUES (?1, ?2, ?3, ?4, ?4 NOT NULL)",
        params![conversation, to_name(kind), text, file],
    )?;
    store.wake_serve();
    Ok(store.db().last_insert_rowid())
}
