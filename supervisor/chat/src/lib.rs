//! Probes in a chat.
//!
//! Only [`telegram`] knows Telegram. The other modules are what any chat needs.

#![forbid(unsafe_code)]

mod answers;
mod buttons;
pub mod code;
mod commands;
mod duty;
mod host;
mod hosts;
mod outbox;
mod pace;
mod page;
mod posts;
pub mod projects;
mod question;
pub mod readiness;
mod report;
mod serve;
pub mod telegram;
mod trouble;
mod turn;

use std::io;

pub use host::host_conversation;
pub use serve::serve;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no chat is connected; `zapbox medium connect telegram` connects one")]
    NotConnected,
    #[error("`zapbox serve` is already running; one is enough for every session")]
    AlreadyServed,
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

/// Runs a future on this thread. Nothing else in zapbox has a runtime, or pays for one.
fn block_on<T>(future: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(step("start the network runtime"))?;
    let result = runtime.block_on(future);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
