//! Completing the link: the message that brings a code names the chat and its owner.

use zapbox_base::Shown;
use zapbox_store::{Binding, ChatLink, Claim, Room, Store};

use super::types::{Content, Message};
use super::{Api, ApiError};
use crate::Error;
use crate::code::Code;
use crate::commands::{Line, split};

const LINKED: &str = "Linked. zapbox will ask here, and only you can answer.";
const WRONG: &str = "That is not the code. Send the line that zapbox printed.";
const EXPIRED: &str = "That code has expired. `zapbox medium rotate-link-code` makes a new one.";
const TOO_MANY: &str = "Too many tries. `zapbox medium rotate-link-code` makes a new code.";
const NO_AUTHOR: &str = "zapbox cannot tell who wrote this, so nothing is linked. Send the code as \
    yourself: not as an anonymous admin or a channel, and not as a forward. If others can read it \
    here, first replace it with `zapbox medium rotate-link-code`.";
const NO_TOPICS: &str = "The bot lacks the right \"Manage Topics\" (can_manage_topics), so sessions \
    get no topics of their own. Make it an admin of the group, with that right.";

/// What the sender of a code is told. The store has the outcome, which a lost reply does not change.
pub(super) struct Reply {
    chat: i64,
    topic: Option<i64>,
    text: &'static str,
    /// The bot and its new link, if the code was right.
    linked: Option<(i64, Binding)>,
}

impl Reply {
    pub async fn send(self, api: &Api) {
        let mut text = self.text.to_owned();
        if let Some((bot, binding)) = &self.linked
            && let Ok(Some(missing)) = missing_right(api, *bot, binding).await
        {
            text = format!("{text}\n\n{missing}");
        }
        let _ = api
            .send_message(self.chat, self.topic, &Content::plain(text))
            .await;
    }
}

/// The code in `/link CODE` or `/start CODE`. The owner's `/start` may name a project instead.
pub(super) fn code_in(
    store: &Store,
    link: &ChatLink,
    message: &Message,
    is_owners: bool,
) -> Result<Option<Code>, Error> {
    let text = message.text.as_deref().unwrap_or_default();
    let Line::Command(name, rest) = split(text, &link.bot_name) else {
        return Ok(None);
    };
    let code = Code::typed(rest);
    let is_code = match &*name {
        "link" => true,
        "start" if is_owners => store.is_link_code(code.as_str())?,
        "start" => !rest.is_empty(),
        _ => false,
    };
    Ok(is_code.then_some(code))
}

/// Tries the code, and returns the reply if the sender is to have one. It waits for nothing, so the
/// link is in the store before the chat is told to forget the message.
pub(super) fn claim(
    store: &Store,
    link: &ChatLink,
    message: &Message,
    code: &Code,
) -> Result<Option<Reply>, Error> {
    let reply = |text| Reply {
        chat: message.chat.id,
        topic: message.topic(),
        text,
        linked: None,
    };
    let Some(author) = message.author() else {
        let sender = (message.from.as_ref()).map_or(message.chat.id, |user| user.id);
        return Ok(store.count_link_try(sender)?.then(|| reply(NO_AUTHOR)));
    };
    let name = (author.username.as_ref())
        .map_or_else(|| author.first_name.clone(), |name| format!("@{name}"));
    let binding = Binding {
        chat: message.chat.id,
        owner: author.id,
        owner_name: Shown::text(name.as_ref()).to_string(),
        is_forum: message.chat.is_forum,
    };
    Ok(match store.claim_link(code.as_str(), &binding)? {
        Claim::Linked => {
            // Heard again after a restart, `/start CODE` would be the owner's, and name a project.
            let room = Room {
                bot: link.bot_id,
                chat: binding.chat,
            };
            store.receive(room, message.message_id, "")?;
            Some(Reply {
                linked: Some((link.bot_id, binding)),
                ..reply(LINKED)
            })
        }
        Claim::Wrong => Some(reply(WRONG)),
        Claim::Expired => Some(reply(EXPIRED)),
        Claim::LastTry => Some(reply(TOO_MANY)),
        Claim::Ignored => None,
    })
}

/// What the bot lacks in the linked chat, and how to give it.
pub async fn missing_right(
    api: &Api,
    bot_id: i64,
    binding: &Binding,
) -> Result<Option<&'static str>, ApiError> {
    if !binding.is_forum {
        return Ok(None);
    }
    let bot = api.get_chat_member(binding.chat, bot_id).await?;
    let has_right = bot.status == "administrator" && bot.can_manage_topics;
    Ok((!has_right).then_some(NO_TOPICS))
}
