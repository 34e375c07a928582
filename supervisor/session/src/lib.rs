//! A session's life, from start to end.

#![forbid(unsafe_code)]

mod allow;
pub mod diagnostics;
mod end;
mod environment;
mod hosts;
mod options;
mod plan;
mod run;
mod start;
mod terminal;
pub mod undo;
mod worktree;

use std::io;

use zapbox_base::Context;
use zapbox_store::Store;

pub use allow::{Allowed, Remembered, allow};
pub use end::stop::stop;
pub use environment::binary::{binary_of_session, own_command, own_file};
pub use hosts::ProgramQuery;
pub use options::{ChatTables, Options};
pub use plan::approvals::check_approvals;
pub use plan::protection::GAPS;
pub use plan::{Plan, preview, protection, standalone::StandalonePolicy};
pub use run::run;
pub use run::serve::ServeStarter;
pub use start::{Guards, Prepared};
pub use terminal::layout::fitting;
pub use terminal::{Interest, wait_for};
pub use zapbox_guards::network::prepare_tls;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] zapbox_config::Error),
    /// Flags or settings that cannot hold together.
    #[error("{0}")]
    Setting(String),

    /// No project could be chosen.
    #[error("{0}")]
    Project(String),
    /// An undo that was not begun.
    #[error("{0}")]
    Undo(String),
    /// There is no journal to show or undo.
    #[error("{0}")]
    NoChanges(String),
    #[error("{command}: command not found. {hint}, or try zapbox with no agent: zapbox run bash")]
    NotFound { command: String, hint: String },
    #[error("no agent named {name} speaks ACP. Choose from: {known}")]
    NoChatAgent { name: String, known: String },
    #[error(
        "the profile {0:?} has no `acp` command, so a chat cannot drive it; /agents lists those that it can"
    )]
    NoAcp(String),
    #[error("ZAPBOX_LANDLOCK_ABI must be a whole number; unset it to use all that this kernel has")]
    BadAbiCap,
    #[error("ZAPBOX_LOG is \"{0}\"; set it to off, error, warn, info, debug or trace, or unset it")]
    BadLogLevel(String),
    #[error("--approve {rule:?}: {problem}")]
    Approve { rule: String, problem: String },
    #[error("zapbox's state is closed to sessions; run this in another terminal")]
    InsideSession,

    #[error("--require-full was given, and this is not enforced here: {0}")]
    NotFull(String),
    #[error(
        "session {0} was told to stop but is still there; if it is suspended, `fg` lets it end"
    )]
    StillRunning(String),
    #[error("cannot {step}: {cause}")]
    Step {
        step: &'static str,
        cause: io::Error,
    },
    #[error(transparent)]
    Agent(#[from] zapbox_agents::Error),
    #[error(transparent)]
    Profile(#[from] zapbox_profiles::Error),
    #[error(transparent)]
    Sandbox(#[from] zapbox_sandbox::Error),
    #[error(transparent)]
    Journal(#[from] zapbox_undo::Error),

    #[error(transparent)]
    Store(#[from] zapbox_store::Error),
}

impl Error {
    /// What `zapbox run` exits with.
    pub fn exit_status(&self) -> u8 {
        match self {
            Error::NotFound { .. } => 127,
            _ => zapbox_sandbox::FAILED,
        }
    }
}

pub fn open_store(context: &Context) -> Result<Store, Error> {
    let store = Store::open(&context.folders.state);
    (store.map(|it| it.with_clock(context.clock.clone()))).map_err(|cause| {
        if context.is_in_session() {
            Error::InsideSession
        } else {
            cause.into()
        }
    })
}

/// Takes one line for the owner. Whoever calls this crate decides where it goes.
pub type Reporter<'a> = &'a dyn Fn(&str);

/// Names the step that failed, for `map_err`.
pub fn step(step: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Step { step, cause }
}
