//! Completing the link: the message that brings a code names the chat and its owner.

use zapbox_policy::Shown;
use zapbox_store::{Binding, ChatLink, Claim, Store};

use super::types::{Content, Message};
use super::{Api, ApiError};
use crate::Error;
use crate::code::Code;

const LINKED: &str = "Linked. zapbox will ask here, and only you can answer.";
const WRONG: &str = "That is not the code. Send the line that zapbox printed.";
const EXPIRED: &str = "That code has expired. `zapbox medium rotate-link-code` makes a new one.";
const TOO_MANY: &str = "Too many tries. `zapbox medium rotate-link-code` makes a new code.";
const NO_AUTHOR: &str = "zapbox cannot tell who wrote this, so nothing is linked. Send the code as \
    yourself: not as an anonymous admin or a channel, and not as a forward. If others can read it \
    here, first replace it with `zapbox medium rotate-link-code`.";
const NO_TOPICS: &str = "The bot lacks the right \"Manage Topics\" (can_manage_topics), so sessions \
    get no topics of their own. Make it an admin of the group, with that right.";

/// Handles `/link CODE` and `/start CODE`, and says whether the message was one of them.
pub async fn offer(api: &Api, store: &Store, message: &Message) -> Result<bool, Error> {
    let Some(link) = store.chat_link()? else {
        return Ok(false);
    };
    let code = match message.command(&link.bot_name) {
        Some((name, code)) if name == "link" || (name == "start" && !code.is_empty()) => code,
        _ => return Ok(false),
    };
    if let Some(reply) = claim(api, store, &link, message, &Code::typed(code)).await? {
        // The store has the outcome, and a reply that is lost does not change it.
        let reply = Content::plain(reply);
        let _ = (api.send_message(message.chat.id, message.topic(), &reply)).await;
    }
    Ok(true)
}

/// Returns the reply, if the sender is to have one.
async fn claim(
    api: &Api,
    store: &Store,
    link: &ChatLink,
    message: &Message,
    code: &Code,
) -> Result<Option<String>, Error> {
    let Some(author) = message.author() else {
        let sender = (message.from.as_ref()).map_or(message.chat.id, |user| user.id);
        return Ok(store.count_link_try(sender)?.then(|| NO_AUTHOR.to_owned()));
    };
    let name = (author.username.as_ref())
        .map_or_else(|| author.first_name.clone(), |name| format!("@{name}"));
    let binding = Binding {
        chat: message.chat.id,
        owner: author.id,
        owner_name: Shown::text(name.as_ref()).to_string(),
        is_forum: message.chat.is_forum,
    };
    let reply = match store.claim_link(code.as_str(), &binding)? {
        Claim::Linked => match missing_right(api, link.bot_id, &binding).await {
            Ok(Some(missing)) => return Ok(Some(format!("{LINKED}\n\n{missing}"))),
            Ok(None) | Err(_) => LINKED,
        },
        Claim::Wrong => WRONG,
        Claim::Expired => EXPIRED,
        Claim::LastTry => TOO_MANY,
        Claim::Ignored => return Ok(None),
    };
    Ok(Some(reply.to_owned()))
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
