//! The host of a conversation: a session's supervisor, and the ACP client of its agent.
//!
//! It takes orders from the store and adds posts to it; only `serve` talks to the chat. The agent
//! is not trusted, so all that it sends is bounded, and no path that it names is ever opened.

mod asks;
mod attachments;
mod diagnostics;
mod edits;
mod ending;
mod events;
mod launch;
mod link;
mod opening;
mod outbox;
mod permission;
mod transcript;
mod turn;
mod voice;

use ending::End;
use voice::Voice;
use zapbox_base::Context;
use zapbox_session::{Error, open_store};

/// Hosts a conversation for one session, unless it has a host. Call it before starting any thread.
pub fn host_conversation(context: &Context, id: &str) -> Result<(), Error> {
    let store = open_store(context)?;
    let id = store.conversation(id)?.id;
    let Some(hosting) = store.begin_hosting(&id)? else {
        return Ok(());
    };
    // Read again, since the last host may have written to it until now.
    let conversation = store.conversation(&id)?;
    let mut voice = Voice::new(&store, &id);
    if !conversation.is_open {
        return Ok(End::Stopped.settle(&voice, None)?);
    }
    match launch::launch(context, &conversation, &mut voice, &hosting.wakeup) {
        Ok(mut host) => {
            let Err(end) = host.converse(&conversation);
            host.close(end)
        }
        Err(cause) => Ok(End::from(cause).settle(&voice, None)?),
    }
}
