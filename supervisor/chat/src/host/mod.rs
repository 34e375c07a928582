//! The host of a conversation: a session's supervisor, and the ACP client of its agent.
//!
//! It takes orders from the store and adds posts to it; only `serve` talks to the chat. The agent
//! is not trusted, so all that it sends is bounded, and no path that it names is ever opened.

mod attachments;
mod close;
mod conversation_store;
mod diagnostics;
mod edits;
mod end;
mod events;
mod launch;
mod opening;
mod outbox;
mod permission;
mod permission_requests;
mod pipes;
mod transcript;
mod turn;

use zapbox_base::Context;
use zapbox_session::{Error, open_store};

use crate::tables::{conversations, orders, spool};
use conversation_store::ConversationStore;
use end::End;

/// Hosts a conversation for one session, unless it has a host. Call it before starting any thread.
pub fn host_conversation(context: &Context, id: &str) -> Result<(), Error> {
    let store = &open_store(context)?;
    let id = conversations::get(store, id)?.id;
    let Some(hosting) = orders::begin_hosting(store, &id)? else {
        return Ok(());
    };
    // Read again, since the last host may have written to it until now.
    let conversation = conversations::get(store, &id)?;
    let mut chat = ConversationStore {
        store,
        id: &id,
        secrets: Vec::new(),
    };
    if !conversation.is_open {
        return Ok(End::Stopped.settle(&chat, false, None)?);
    }
    let result = match launch::launch(context, &conversation, &mut chat, &hosting.wakeup) {
        Ok(mut host) => {
            let Err(end) = host.run_prompts(&conversation);
            host.close(end)
        }
        Err(cause) => Ok(End::from(cause).settle(&chat, false, None)?),
    };
    // The chat may have been disconnected, and then no `serve` clears up after us.
    drop(hosting);
    result.and(spool::remove_undeliverable(store).map_err(Error::from))
}
