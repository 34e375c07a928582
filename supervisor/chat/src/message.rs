//! A message that a person has written to the bot.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// After this the owner no longer expects a message to take effect.
pub const STALE: Duration = Duration::from_secs(10 * 60);

/// The inbox keeps it as JSON, under these names.
#[derive(Serialize, Deserialize)]
pub struct ChatMessage {
    #[serde(rename = "message")]
    pub id: String,
    /// The id of the account that sent it.
    pub author: String,
    pub topic: Option<String>,
    /// Seconds since 1970.
    pub date: u64,
    /// Its text, or its file's caption. A command starts with a slash.
    pub text: String,
    pub files: Vec<Attachment>,
    /// Shared by files that were sent together, in messages of their own.
    pub album: Option<String>,
    #[serde(rename = "answers")]
    pub reply_to: Option<String>,
}

/// A file that the platform holds. Its sender chose the name.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Attachment {
    pub file_id: String,
    #[serde(rename = "file_name")]
    pub name: Option<String>,
    #[serde(rename = "file_size")]
    pub size: Option<u64>,
}

impl ChatMessage {
    pub fn age(&self, now: SystemTime) -> Duration {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        now.saturating_sub(Duration::from_secs(self.date))
    }

    /// Adds another part of the same album.
    pub fn join(&mut self, part: ChatMessage) {
        self.text = format!("{}\n{}", self.text, part.text).trim().to_owned();
        self.files.extend(part.files);
    }
}
