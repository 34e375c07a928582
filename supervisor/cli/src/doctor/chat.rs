//! The chat's link, and `zapbox serve`.

use zapbox_chat::Error::Api;
use zapbox_chat::tables::chat_link;
use zapbox_chat::telegram::{ApiError, connect};
use zapbox_store::Store;

use super::Check;
use crate::medium;

const CONNECT: &str = "zapbox medium connect telegram";
const ROTATE: &str = "zapbox medium rotate-link-code";

pub fn checks(store: Option<&Store>) -> Vec<Check> {
    const NAME: &str = "telegram";
    let (store, link) = match store.map(|store| (store, chat_link::get(store))) {
        Some((store, Ok(Some(link)))) => (store, link),
        Some((_, Err(error))) => return vec![Check::problem(NAME, error, CONNECT)],
        _ => return vec![Check::note(NAME, "no bot is connected", Some(CONNECT))],
    };
    let bot = &link.bot_name;
    let telegram = match connect::examine(store, &link) {
        Ok(_) if link.binding.is_none() => {
            let detail = format!("@{bot} is connected, and not linked to a chat");
            Check::note(NAME, detail, Some(ROTATE))
        }
        Ok(None) => Check::ok(NAME, medium::describe(&link)),
        Ok(Some(missing_right)) => Check::note(NAME, missing_right, None),
        Err(error) => {
            let fix = match &error {
                Api(ApiError::Webhook) => format!("{CONNECT} --delete-webhook"),
                Api(ApiError::Forbidden(_)) => ROTATE.into(),
                Api(ApiError::Unreachable(_) | ApiError::Server(_) | ApiError::RetryAfter(_)) => {
                    "zapbox doctor  # again, once the network and HTTPS_PROXY are right".into()
                }
                _ => CONNECT.into(),
            };
            Check::problem(NAME, error, &fix)
        }
    };
    let serve = if store.is_served() {
        Check::ok("serve", "running")
    } else {
        let detail = "not running: a session starts it for its probes, but /start needs it now";
        Check::note("serve", detail, Some("zapbox service install"))
    };
    vec![telegram, serve]
}
