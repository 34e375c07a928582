//! Connecting a bot. Nothing here polls: that is left to `serve`, so that there is one poller.

use serde_json::json;
use zapbox_store::Store;

use super::types::{User, WebhookInfo};
use super::{Api, ApiError, Token};
use crate::code::Code;
use crate::platform::Platform;
use crate::tables::{ChatLink, chat_link};
use crate::{Error, block_on};

/// Checks the token and saves it. Until every check has passed, an earlier bot stays as it was.
pub fn connect(
    store: &Store,
    api_url: &str,
    token: &Token,
    deletes_webhook: bool,
) -> Result<ChatLink, Error> {
    let api = Api::new(api_url, token.clone())?;
    let bot = block_on(async {
        let bot: User = api.call("getMe", json!({})).await?;
        if deletes_webhook {
            api.perform("deleteWebhook", json!({})).await?;
        } else {
            refuse_webhook(&api).await?;
        }
        Ok(bot)
    })?;
    // The name goes into links and onto the terminal.
    let is_plain = |name: &String| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    let name = (bot.username.filter(is_plain))
        .ok_or_else(|| ApiError::Server("it gives the bot no usable name".to_owned()))?;
    let id = bot.id.to_string();
    chat_link::connect(store, Api::NAME, &api.base_url, &id, &name, token.expose())?;
    chat_link::get(store)?.ok_or(Error::NotConnected)
}

/// The present connection, if it has this server and this token.
pub fn saved(store: &Store, api_url: &str, token: &Token) -> Result<Option<ChatLink>, Error> {
    let api = Api::new(api_url, token.clone())?;
    let has_token = chat_link::token(store)?.as_deref() == Some(token.expose());
    Ok((chat_link::get(store)?).filter(|link| has_token && link.api_url == api.base_url))
}

/// Asks Telegram what the bot lacks in the linked chat.
pub fn missing_right(store: &Store, link: &ChatLink) -> Result<Option<&'static str>, Error> {
    let Some(binding) = &link.binding else {
        return Ok(None);
    };
    block_on(open(store, link)?.missing_right(&link.bot_id, binding))
}

/// Checks the saved token, and that the bot can be polled. Returns the right that it lacks, if any.
pub fn examine(store: &Store, link: &ChatLink) -> Result<Option<&'static str>, Error> {
    block_on(refuse_webhook(&open(store, link)?))?;
    missing_right(store, link)
}

fn open(store: &Store, link: &ChatLink) -> Result<Api, Error> {
    Api::open(link, &chat_link::token(store)?.ok_or(Error::NotConnected)?)
}

async fn refuse_webhook(api: &Api) -> Result<(), Error> {
    let webhook: WebhookInfo = api.call("getWebhookInfo", json!({})).await?;
    match webhook.url.is_empty() {
        true => Ok(()),
        false => Err(ApiError::Webhook.into()),
    }
}

/// Opens a private chat with the bot, whose Start button sends the code.
pub fn private_link(bot_name: &str, code: &Code) -> String {
    format!("https://t.me/{bot_name}?start={code}")
}

/// Adds the bot to a group of the owner's choice, with the one right it uses, and sends the code.
pub fn group_link(bot_name: &str, code: &Code) -> String {
    format!("https://t.me/{bot_name}?startgroup={code}&admin=manage_topics")
}
