//! Completing the link: the message that brings a code names the chat and its owner.

use zapbox_store::Store;

use crate::Error;
use crate::code::Code;
use crate::commands::{Line, split};
use crate::message::ChatMessage;
use crate::page::{Page, shown};
use crate::platform::{IncomingMessage, OutgoingMessage, Platform};
use crate::tables::{Binding, ChatLink, Claim, Room, inbox, link_code, spool};

const LINKED: &str = "Linked. zapbox will ask here, and only you can answer.";
const WRONG: &str = "That is not the code. Send the line that zapbox printed.";
const EXPIRED: &str = "That code has expired. `zapbox medium rotate-link-code` makes a new one.";
const TOO_MANY: &str = "Too many tries. `zapbox medium rotate-link-code` makes a new code.";
const NO_AUTHOR: &str = "zapbox cannot tell who wrote this, so nothing is linked. Send the code as \
    yourself: not as an anonymous admin or a channel, and not as a forward. If others can read it \
    here, first replace it with `zapbox medium rotate-link-code`.";

/// What the sender of a code is told. The store has the outcome, which a lost reply does not change.
pub(super) struct LinkReply {
    chat: String,
    topic: Option<String>,
    text: &'static str,
    /// The new link, if the code was right.
    linked: Option<Binding>,
}

impl LinkReply {
    pub async fn send<P: Platform>(self, platform: &P, bot: &str) {
        let mut page = Page::default().plain(self.text);
        if let Some(binding) = &self.linked
            && let Ok(Some(missing)) = platform.missing_right(bot, binding).await
        {
            page = page.plain("\n\n").plain(missing);
        }
        let message = OutgoingMessage::new(P::render(&page));
        let _ = (platform.send(&self.chat, self.topic.as_deref(), &message)).await;
    }
}

/// The code in `/link CODE` or `/start CODE`. The owner's `/start` may name a project instead.
pub(super) fn code_in(
    store: &Store,
    link: &ChatLink,
    message: &ChatMessage,
    is_owners: bool,
) -> Result<Option<Code>, Error> {
    let Line::Command(name, rest) = split(&message.text, &link.bot_name) else {
        return Ok(None);
    };
    let code = Code::typed(rest);
    let is_code = match &*name {
        "link" => true,
        "start" if is_owners => link_code::matches(store, &code.0)?,
        "start" => !rest.is_empty(),
        _ => false,
    };
    Ok((is_code && message.files.is_empty()).then_some(code))
}

/// Tries the code, and returns the reply if the sender is to have one. It waits for nothing, so the
/// link is in the store before the chat is told to forget the message.
pub(super) fn claim(
    store: &Store,
    link: &ChatLink,
    incoming: IncomingMessage,
    code: &Code,
) -> Result<Option<LinkReply>, Error> {
    let (chat, message) = (&incoming.chat, &incoming.message);
    let reply = |text, linked| {
        Some(LinkReply {
            chat: chat.clone(),
            topic: message.topic.clone(),
            text,
            linked,
        })
    };
    let Some(name) = &incoming.author_name else {
        let is_owed = link_code::count_try(store, &message.author)?;
        return Ok(reply(NO_AUTHOR, None).filter(|_| is_owed));
    };
    let binding = Binding {
        chat: chat.clone(),
        owner: message.author.clone(),
        owner_name: shown(name),
        has_topics: incoming.has_topics,
    };
    Ok(match link_code::claim(store, &code.0, &binding)? {
        Claim::Linked => {
            // Heard again after a restart, `/start CODE` would be the owner's, and name a project.
            let (bot, chat) = (link.bot_id.clone(), chat.clone());
            inbox::add(store, &Room { bot, chat }, &message.id, None)?;
            spool::remove_undeliverable(store)?;
            reply(LINKED, Some(binding))
        }
        Claim::Wrong => reply(WRONG, None),
        Claim::Expired => reply(EXPIRED, None),
        Claim::LastTry => reply(TOO_MANY, None),
        Claim::Ignored => None,
    })
}
