//! A session's life, from start to end.

#![forbid(unsafe_code)]

pub mod diagnostics;
mod end;
mod environment;
pub mod hook;
mod hosts;
pub mod out;
mod plan;
pub mod projects;
pub mod readiness;
mod run;
mod start;
mod terminal;
pub mod undo;

use std::cell::RefCell;
use std::io::{self, Write};

use zapbox_store::Store;

pub use diagnostics::trace_to_stderr;
pub use environment::binary::{own_command, own_file};
pub use hosts::Inquiry;
pub use plan::Plan;
pub use plan::approvals::check_approvals;
pub use plan::protection::GAPS;
pub use plan::{preview, protection, standalone as offline};
pub use run::{Options, run};
pub use start::Prepared;
pub use terminal::layout::fitting;
pub use terminal::{Interest, wait_for};

pub use end::stop::stop;
pub use run::serve::ServeStarter;
use zapbox_base::Folders;
pub use zapbox_gate::network::{Mode as NetworkMode, prepare_tls};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    NoHome(#[from] zapbox_base::NoHome),
    #[error(transparent)]
    Config(#[from] zapbox_config::Error),
    /// A change to the configuration that was not made.
    #[error("{0}")]
    Setting(String),
    /// This machine lacks what a command needs.
    #[error("{0}")]
    Unmet(String),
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
    #[error("--since is later than --until; swap them")]
    EmptyPeriod,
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
    Unrecorded(#[from] zapbox_gate::Unrecorded),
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

pub fn open_store() -> Result<Store, Error> {
    let inside = std::env::var_os("ZAPBOX_SESSION").is_some();
    Store::open(&Folders::find()?.state).map_err(|cause| {
        if inside {
            Error::InsideSession
        } else {
            cause.into()
        }
    })
}

thread_local! {
    static OVERHEARD: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Also returns what `work` would [`say`], for an owner who is not at our stderr.
pub fn overhear<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    OVERHEARD.set(Some(Vec::new()));
    (work(), OVERHEARD.take().unwrap_or_default())
}

/// zapbox's own words go to stderr, and a closed stderr is no reason to stop.
pub fn say(line: impl std::fmt::Display) {
    OVERHEARD.with_borrow_mut(|overheard| match overheard {
        Some(lines) => lines.push(line.to_string()),
        None => drop(io::stderr().write_all(format!("zapbox: {line}\n").as_bytes())),
    });
}

/// Names the step that failed, for `map_err`.
pub fn step(step: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Step { step, cause }
}
