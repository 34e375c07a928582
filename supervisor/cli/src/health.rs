//! `zapbox health`.

use zapbox_base::Context;
use zapbox_chat::tables::chat_link;
use zapbox_session::open_store;

use crate::{Error, out};

/// Returns the exit status. It only reads the store, since a container asks every few seconds.
pub fn execute(context: &Context) -> Result<u8, Error> {
    out::carry_on();
    let store = open_store(context)?;

    let (status, text) = if store.is_served() && chat_link::is_linked(&store) {
        (0, "healthy: serving the linked chat")
    } else if !store.sessions(false)?.is_empty() {
        (0, "healthy: a session is running")
    } else if store.is_served() {
        (1, "unhealthy: `zapbox serve` runs, but no chat is linked")
    } else {
        (1, "unhealthy: no session and no `zapbox serve` is running")
    };
    out::line(text);
    Ok(status)
}
