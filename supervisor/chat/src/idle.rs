//! The idle limit: the owner's choice in the chat, else the configuration's.

use std::time::Duration;

use zapbox_base::Context;
use zapbox_config::{Chat, Config};
use zapbox_store::Store;

use crate::tables::{ChatSetting, settings};

/// How long a session may be idle before it rests. `None` for ever.
pub fn idle_limit(
    context: &Context,
    store: &Store,
) -> Result<Option<Duration>, zapbox_store::Error> {
    let set = settings::get(store, ChatSetting::Idle)?;
    let limit = match set.and_then(|seconds| seconds.parse().ok()) {
        Some(seconds) => Duration::from_secs(seconds),
        // A broken file is reported by `/start`, and must not keep idle agents alive.
        None => Config::load(context).map_or(Chat::default().idle, |it| it.chat.idle),
    };
    Ok(Some(limit).filter(|limit| !limit.is_zero()))
}
