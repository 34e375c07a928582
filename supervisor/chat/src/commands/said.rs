//! One message of the owner's, as the inbox keeps it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::telegram::types::{Attachment, Message};

/// After this the owner no longer expects a message to take effect.
pub const STALE: Duration = Duration::from_secs(10 * 60);

#[derive(Serialize, Deserialize)]
pub struct Said {
    pub author: i64,
    pub message: i64,
    pub topic: Option<i64>,
    /// Seconds since 1970.
    date: u64,
    /// Its text, or its file's caption.
    pub text: String,
    pub files: Vec<Attachment>,
    /// Shared by files that were sent together.
    pub album: Option<String>,
    /// The message that it replies to.
    pub answers: Option<i64>,
}

impl Said {
    /// `None` if it has no author, or neither words nor a file.
    pub fn of(message: &Message) -> Option<Said> {
        let text = message.text.as_ref().or(message.caption.as_ref());
        let files = Vec::from_iter(message.attachment());
        (text.is_some() || !files.is_empty()).then_some(Said {
            author: message.author()?.id,
            message: message.message_id,
            topic: message.topic(),
            date: message.date,
            text: text.cloned().unwrap_or_default(),
            files,
            album: message.media_group_id.clone(),
            answers: message
                .reply_to_message
                .as_ref()
                .map(|asked| asked.message_id),
        })
    }

    pub fn age(&self) -> Duration {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(Duration::from_secs(self.date))
    }

    /// Adds another part of the same album.
    pub fn join(&mut self, part: Said) {
        self.text = format!("{}\n{}", self.text, part.text).trim().to_owned();
        self.files.extend(part.files);
    }
}
