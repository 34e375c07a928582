//! Posts: what a conversation has to say, on its way from the host to the chat.
//!
//! A post's text is scrubbed before it comes here, and removed once it is delivered.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use rusqlite::params;

use crate::{Error, Room, Store, file_error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub id: i64,
    pub conversation: String,
    pub kind: PostKind,
    /// Of a document, the name to show.
    pub text: String,
    /// A document's name in the conversation's [spool](Store::spool).
    pub file: Option<String>,
    /// How many of its pages have been delivered.
    pub pages_sent: u32,
    /// The message that shows a progress post.
    pub message: Option<i64>,
    /// Rises each time a progress post is rewritten.
    pub revision: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PostKind {
    /// A turn's tool calls. One message, edited.
    Progress,
    /// A unified diff.
    Diff,
    Note,
    /// The agent's Markdown.
    Answer,
    Failure,
    Document,
}

impl PostKind {
    fn name(self) -> &'static str {
        match self {
            PostKind::Progress => "progress",
            PostKind::Diff => "diff",
            PostKind::Note => "note",
            PostKind::Answer => "answer",
            PostKind::Failure => "failure",
            PostKind::Document => "document",
        }
    }

    fn named(name: &str) -> PostKind {
        use PostKind::*;
        let known = [Progress, Diff, Answer, Failure, Document];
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
        self.ring_serve();
        Ok(changed == 1)
    }

    /// Each conversation's oldest post that the chat has yet to see, and any progress; oldest first.
    pub fn due_posts(&self, room: Room) -> Result<Vec<Post>, Error> {
        let mut query = self.db.prepare(
            "SELECT posts.id, conversation, kind, text, file, pages_sent, message, revision
             FROM posts JOIN conversations ON conversations.id = conversation
             WHERE bot = ?1 AND chat = ?2 AND revision > shown AND (kind = 'progress' OR posts.id IN
                 (SELECT min(id) FROM posts WHERE kind != 'progress' GROUP BY conversation))
             ORDER BY posts.id",
        )?;
        let posts = query.query_map([room.bot, room.chat], |row| {
            Ok(Post {
                id: row.get(0)?,
                conversation: row.get(1)?,
                kind: PostKind::named(&row.get::<_, String>(2)?),
                text: row.get(3)?,
                file: row.get(4)?,
                pages_sent: row.get(5)?,
                message: row.get(6)?,
                revision: row.get(7)?,
            })
        })?;
        Ok(posts.collect::<Result<_, _>>()?)
    }

    pub fn count_page(&self, id: i64) -> Result<(), Error> {
        let sql = "UPDATE posts SET pages_sent = pages_sent + 1 WHERE id = ?1";
        self.db.execute(sql, [id])?;
        Ok(())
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
        let folder = self.folder.join("spool").join(conversation);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(file_error(&folder))?;
        Ok(folder)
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
            "INSERT INTO posts (conversation, kind, text, file) VALUES (?1, ?2, ?3, ?4)",
            params![conversation, kind.name(), text, file],
        )?;
        self.ring_serve();
        Ok(self.db.last_insert_rowid())
    }
}
