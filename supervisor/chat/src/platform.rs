//! What zapbox needs of a chat platform.
//!
//! A platform only translates: its events into ours, and our messages into its markup and calls. Who
//! is obeyed, what is sent when, and all that is stored are decided outside it. To add one, implement
//! [`Platform`] in a folder of its own, and name it in `serve`.

use std::path::Path;
use std::time::Duration;

use crate::buttons::Button;
use crate::message::{Attachment, ChatMessage};
use crate::page::Page;
use crate::rate_limit::RateLimit;
use crate::tables::{Binding, ChatLink};

/// A client for one bot. Clones share the connection, and all run on one thread.
pub(crate) trait Platform: Clone + 'static {
    /// In the store and the ledger.
    const NAME: &'static str;
    /// How many UTF-16 units of a probe one message can hold, with 700 to spare for our own words.
    const PROBE_PAGE: usize;
    /// In bytes.
    const LARGEST_UPLOAD: u64;

    /// It makes no request, so that an outage cannot keep `serve` from starting.
    fn open(link: &ChatLink, token: &str) -> Result<Self, crate::Error>;

    fn rate_limit(chat: &str) -> RateLimit;

    /// What the owner must do for a prompt to reach the bot, if writing it is not enough.
    fn prompt_hint(binding: &Binding) -> Option<&'static str>;

    /// A page in the platform's markup.
    fn render(page: &Page) -> String;

    /// Text that may be an agent's, as messages in the platform's markup. No mention, preview or
    /// command may come of it, and no message may look like a probe.
    fn render_text(text: &str, format: TextFormat) -> Vec<String>;

    /// Puts a heading above rendered text, if the message has room for it.
    fn with_heading(heading: &Page, markup: String) -> String;

    /// Waits up to `hold` for the events after `cursor`. The earlier ones are in the store by now, so
    /// this is when to acknowledge them. An event may come twice, and the call may be dropped.
    async fn receive(&self, cursor: Option<&str>, hold: Duration) -> PlatformResult<EventBatch>;

    /// Tells whoever tapped what came of it. A failure changes nothing.
    async fn acknowledge(&self, tap: &str, text: &str, is_refusal: bool);

    async fn send(
        &self,
        chat: &str,
        topic: Option<&str>,
        message: &OutgoingMessage,
    ) -> PlatformResult<SentMessage>;

    /// Takes a message's buttons away, and replaces its text if there is `markup`.
    async fn edit(&self, chat: &str, message: &str, markup: Option<&str>) -> PlatformResult<()>;

    /// Opens a topic, which other platforms call a thread, and returns its id.
    async fn create_topic(&self, chat: &str, name: &str) -> PlatformResult<String>;

    /// It refuses a file that is larger than [`Self::LARGEST_UPLOAD`].
    async fn upload(
        &self,
        chat: &str,
        topic: Option<&str>,
        file: Upload,
    ) -> PlatformResult<SentMessage>;

    /// Makes the new file `into`. A failure leaves no part of it, and is worded for the chat.
    async fn save_attachment(&self, file: &Attachment, into: &Path) -> Result<(), String>;

    /// Tells a failure of one request from an outage.
    async fn is_reachable(&self, chat: &str) -> bool;

    /// What the bot lacks in the linked chat, and how to give it.
    async fn missing_right(
        &self,
        bot: &str,
        binding: &Binding,
    ) -> Result<Option<&'static str>, crate::Error>;

    /// Fills the platform's own menu, if it has one, with each command's name and what it does.
    async fn publish_commands(&self, commands: &[(&str, &str)]);
}

#[derive(Clone, Copy)]
pub enum TextFormat {
    Plain,
    Markdown,
    UnifiedDiff,
}

pub struct EventBatch {
    pub events: Vec<ChatEvent>,
    /// Where the next call goes on. `None` if nothing came.
    pub cursor: Option<String>,
}

/// An edited message is no event.
pub enum ChatEvent {
    Message(IncomingMessage),
    Tap(Tap),
    /// A chat has this id now, and topics or not. It must come from the platform, not from a member.
    ChatState {
        from: String,
        to: String,
        has_topics: Option<bool>,
    },
}

pub struct IncomingMessage {
    pub chat: String,
    pub has_topics: bool,
    /// `None` unless these are the sender's own words: not a bot's, a forward or an anonymous admin's.
    pub author_name: Option<String>,
    pub message: ChatMessage,
}

/// A choice among a message's buttons.
pub struct Tap {
    pub id: String,
    pub sender: String,
    /// The chat and the message, if the platform still knows them.
    pub place: Option<(String, String)>,
    /// Whatever the sender's app chose to send.
    pub data: String,
}

#[derive(Default)]
pub struct OutgoingMessage {
    pub markup: String,
    /// Each with the data that a tap on it must bring back.
    pub buttons: Vec<(&'static Button, String)>,
    /// The message that it quotes, if that is still there.
    pub reply_to: Option<String>,
    /// Whether it arrives without a sound.
    pub is_silent: bool,
    /// Whether it goes as plain text if the platform refuses its markup. A probe must not.
    pub may_lose_markup: bool,
}

impl OutgoingMessage {
    pub fn new(markup: String) -> OutgoingMessage {
        OutgoingMessage {
            markup,
            ..OutgoingMessage::default()
        }
    }
}

pub struct SentMessage {
    pub id: String,
    /// Where it arrived, which need not be where it was sent.
    pub topic: Option<String>,
}

/// A file to send. It has no caption, so that nothing in it can become a link or a command.
#[derive(Clone)]
pub struct Upload {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_silent: bool,
}

pub type PlatformResult<T> = Result<T, PlatformError>;

pub struct PlatformError {
    pub kind: ErrorKind,
    /// For the owner. It is escaped for display, and holds no token.
    pub text: String,
}

impl PlatformError {
    pub fn refused(why: impl ToString) -> PlatformError {
        PlatformError {
            kind: ErrorKind::Refused,
            text: why.to_string(),
        }
    }
}

#[derive(PartialEq)]
pub enum ErrorKind {
    RetryAfter(Duration),
    /// The request may work later, and may even have been carried out.
    Failed,
    /// Nothing can be sent until the owner replaces the token or lets the bot back in.
    Blocked,
    /// This request will never work, though others may.
    Refused,
    ChatMoved {
        to: String,
        has_topics: bool,
    },
    NoTopics,
    /// It is deleted or closed.
    TopicGone,
    MessageGone,
}
