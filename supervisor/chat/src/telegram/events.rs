//! Telegram's updates as the chat's events.

use super::types::{Message, Update};
use crate::message::ChatMessage;
use crate::platform::{ChatEvent, IncomingMessage, Tap};

pub fn of(update: Update) -> Vec<ChatEvent> {
    if let Some(tap) = update.callback_query {
        return vec![ChatEvent::Tap(Tap {
            id: tap.id,
            sender: tap.from.id.to_string(),
            place: (tap.message).map(|it| (it.chat.id.to_string(), it.message_id.to_string())),
            data: tap.data.unwrap_or_default(),
        })];
    }
    let Some(message) = update.message else {
        return Vec::new();
    };
    let chat = &message.chat;
    // A private chat has no flag for its topics: only a message in one shows that it has them.
    let has_topics = match chat.kind == "private" && !chat.is_forum {
        true => message.topic().map(|_| true),
        false => Some(chat.is_forum),
    };
    // Only Telegram can write these fields, so it does not matter who sent the message. The old
    // group's last message may have moved the link already, but only the new group's first one
    // says whether it is a forum.
    let state = |from: i64| ChatEvent::ChatState {
        from: from.to_string(),
        to: message.migrate_to_chat_id.unwrap_or(chat.id).to_string(),
        has_topics,
    };
    let ids = message.migrate_from_chat_id.into_iter().chain([chat.id]);
    let written = ChatEvent::Message(incoming(&message));
    ids.map(state).chain([written]).collect()
}

fn incoming(message: &Message) -> IncomingMessage {
    let text = message.text.as_ref().or(message.caption.as_ref());
    let sender = message
        .from
        .as_ref()
        .map_or(message.chat.id, |user| user.id);
    // In a forum, a message that replies to nothing names its topic's first message.
    let reply_to = (message.reply_to_message.as_ref().map(|it| it.message_id))
        .filter(|id| Some(*id) != message.topic());
    IncomingMessage {
        chat: message.chat.id.to_string(),
        has_topics: message.chat.is_forum,
        author_name: message.author().map(|author| match &author.username {
            Some(name) => format!("@{name}"),
            None => author.first_name.clone(),
        }),
        message: ChatMessage {
            id: message.message_id.to_string(),
            author: sender.to_string(),
            topic: message.topic().map(|id| id.to_string()),
            date: message.date,
            text: text.cloned().unwrap_or_default(),
            files: Vec::from_iter(message.attachment()),
            album: message.media_group_id.clone(),
            reply_to: reply_to.map(|id| id.to_string()),
        },
    }
}
