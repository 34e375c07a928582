//! Posts: what a conversation has to say, on its way from the host to the chat.
//!
//! A post's text is scrubbed before it comes here, and removed once it is delivered.

use serde::{Deserialize, Serialize};
use zapbox_store::{Error, Store};

use super::{Room, from_name, to_name};

/// All but its [`text`], which can be long and is read only when the post goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub id: i64,
    pub conversation: String,
    pub kind: PostKind,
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
    if kind == PostKind::Progress {
        // A conversation keeps only its latest turn's.
        let sql = "DELETE FROM posts WHERE conversation = ?1 AND kind = 'progress'";
        store.execute(sql, [conversation])?;
    }
    let sql = "INSERT INTO posts (conversation, kind, text) VALUES (?, ?, ?)";
    let added = store.insert(sql, (conversation, to_name(kind), text));
    added.inspect(|_| store.wake_serve())
}

pub fn add_document(
    store: &Store,
    conversation: &str,
    name: &str,
    file: &str,
) -> Result<(), Error> {
    let sql = "INSERT INTO posts (conversation, kind, text, file, is_file) VALUES (?, 'document', ?, ?, 1)";
    let added = store.execute(sql, [conversation, name, file]);
    added.inspect(|()| store.wake_serve())
}

/// Gives a progress post new text.
pub fn rewrite(store: &Store, id: i64, text: &str) -> Result<(), Error> {
    let sql = "UPDATE posts SET text = ?2, revision = revision + 1 WHERE id = ?1";
    store.execute(sql, (id, text))?;
    store.wake_serve();
    Ok(())
}

/// Each conversation's oldest post that the chat has yet to see, and any progress; oldest first.
pub fn due(store: &Store, room: &Room) -> Result<Vec<Post>, Error> {
    let sql = "SELECT posts.id, conversation, kind, file, is_file, pages_sent, message, revision
        FROM posts CROSS JOIN conversations ON conversations.id = conversation
        WHERE bot = ?1 AND chat = ?2 AND posts.id IN (SELECT min(id) FROM posts INDEXED BY due_posts
            WHERE kind != 'progress' OR revision > shown GROUP BY conversation, kind = 'progress')
        ORDER BY posts.id";
    store.rows(sql, [&room.bot, &room.chat], |row| {
        Ok(Post {
            id: row.get("id")?,
            conversation: row.get("conversation")?,
            kind: from_name(row.get("kind")?).unwrap_or(PostKind::Note),
            file: row.get("file")?,
            is_file: row.get("is_file")?,
            pages_sent: row.get("pages_sent")?,
            message: row.get("message")?,
            revision: row.get("revision")?,
        })
    })
}

/// Of a document, the name to show. `None` if the post is gone.
pub fn text(store: &Store, id: i64) -> Result<Option<String>, Error> {
    store.value("SELECT text FROM posts WHERE id = ?1", [id])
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
    store.execute(sql, (id, text))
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
pub fn mark_shown(store: &Store, post: &Post, message: &str) -> Result<(), Error> {
    let sql = "UPDATE posts SET shown = ?2, message = ?3 WHERE id = ?1";
    store.execute(sql, (post.id, post.revision, message))
}

pub fn remove(store: &Store, id: i64) -> Result<(), Error> {
    store.execute("DELETE FROM posts WHERE id = ?1", [id])
}

fn change(store: &Store, id: i64, change: &'static str) -> Result<(), Error> {
    store.execute(&format!("UPDATE posts SET {change} WHERE id = ?1"), [id])
}
