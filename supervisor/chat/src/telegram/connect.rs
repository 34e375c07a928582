//! Connecting a bot. Nothing here polls: that is left to `serve`, so that there is one poller.

use zapbox_store::{ChatLink, Store};

use super::{Api, ApiError, Token, link};
use crate::code::Code;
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
        let bot = api.get_me().await?;
        if deletes_webhook {
            api.delete_webhook().await?;
        } else if !api.get_webhook_info().await?.url.is_empty() {
            return Err(ApiError::Webhook.into());
        }
        Ok(bot)
    })?;
    // The name goes into links and onto the terminal.
    let is_plain = |name: &String| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    let name = (bot.username.filter(is_plain))
        .ok_or_else(|| ApiError::Server("it gives the bot no usable name".to_owned()))?;
    store.connect_chat(api.base_url(), bot.id, &name, token.expose())?;
    store.chat_link()?.ok_or(Error::NotConnected)
}

/// The present connection, if it has this server and this token.
pub fn saved(store: &Store, api_url: &str, token: &Token) -> Result<Option<ChatLink>, Error> {
    let api = Api::new(api_url, token.clone())?;
    let has_token = store.chat_token()?.as_deref() == Some(token.expose());
    Ok((store.chat_link()?).filter(|link| has_token && link.api_url == api.base_url()))
}

/// Asks Telegram what the bot lacks in the linked chat.
pub fn missing_right(store: &Store, link: &ChatLink) -> Result<Option<&'static str>, Error> {
    let Some(binding) = &link.binding else {
        return Ok(None);
    };
    let api = Api::open(store, link)?;
    block_on(async { Ok(link::missing_right(&api, link.bot_id, binding).await?) })
}

/// Checks the saved token, and that the bot can be polled. Returns the right that it lacks, if any.
pub fn examine(store: &Store, link: &ChatLink) -> Result<Option<&'static str>, Error> {
    let api = Api::open(store, link)?;
    if !block_on(async { Ok(api.get_webhook_info().await?) })?
        .url
        .is_empty()
    {
        return Err(ApiError::Webhook.into());
    }
    missing_right(store, link)
}

/// Opens a private chat with the bot, whose Start button sends the code.
pub fn private_link(bot_name: &str, code: &Code) -> String {
    format!("https://t.me/{bot_name}?start={code}")
}

/// Adds the bot to a group of the owner's choice, with the one right it uses, and sends the code.
pub fn group_link(bot_name: &str, code: &Code) -> String {
    format!("https://t.me/{bot_name}?startgroup={code}&admin=manage_topics")
}
