//! Probes and conversations in a chat.
//!
//! `serve` joins `receive` and `send`, which reach the chat through the trait in `platform`. Only
//! [`telegram`] knows Telegram. A conversation's agent is driven by its `host`, in another process.

#![forbid(unsafe_code)]

mod address;
mod buttons;
pub mod code;
mod commands;
mod download;
mod host;
mod hosts;
mod message;
mod page;
mod platform;
pub mod projects;
mod question;
mod rate_limit;
pub mod readiness;
mod receive;
mod send;
mod serve;
pub mod tables;
pub mod telegram;

use std::io;

use tokio::sync::RwLock;

pub use download::download;
pub use host::host_conversation;
pub use serve::serve;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no chat is connected; `zapbox medium connect telegram` connects one")]
    NotConnected,
    #[error("`zapbox serve` is already running; one is enough for every session")]
    AlreadyServed,
    #[error("the chat is on {0:?}, which this zapbox does not know; upgrade zapbox")]
    UnknownPlatform(String),
    #[error("the link code has expired; `zapbox medium rotate-link-code` makes a new one")]
    CodeExpired,
    #[error("a newer link code has replaced this one")]
    CodeReplaced,
    #[error("cannot {step}: {cause}")]
    Step {
        step: &'static str,
        cause: io::Error,
    },
    #[error(transparent)]
    Token(#[from] telegram::TokenError),
    #[error(transparent)]
    Api(#[from] telegram::ApiError),
    #[error(transparent)]
    Store(#[from] zapbox_store::Error),
}

/// Names the step that failed, for `map_err`.
pub fn step(step: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Step { step, cause }
}

/// Held for reading during work that must not be cut off when `serve` ends or is told to.
static UNFINISHED_WORK: RwLock<()> = RwLock::const_new(());

/// Runs a future on this thread. Nothing else in zapbox has a runtime, or pays for one.
fn block_on<T>(future: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(step("start the network runtime"))?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, future);
    drop(UNFINISHED_WORK.blocking_write());
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
