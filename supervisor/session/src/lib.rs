//! A session's life, from start to end.

#![forbid(unsafe_code)]

mod advance;
mod attend;
pub mod auth;
pub mod config;
pub mod diagnostics;
pub mod doctor;
mod early_store;
mod environment;
mod exposure;
pub mod hook;
#[cfg(target_os = "linux")]
pub mod init;
mod kept;
mod known;
mod lending;
pub mod log;
mod network;
pub mod offline;
pub mod out;
mod phone;
mod plan;
pub mod preview;
pub mod projects;
mod protection;
mod proxy;
pub mod readiness;
mod relays;
mod retention;
pub mod roster;
mod run;
mod runtime;
mod seatbelt;
mod secret_file;
mod secret_values;
pub mod selftest;
mod served;
pub mod service;
pub mod setup;
mod shims;
mod start;
mod start_entry;
mod stop;
mod summary;
pub mod undo;

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;

use zapbox_store::Store;

pub use advance::check_approvals;
pub use attend::{Interest, wait_for};
pub use diagnostics::trace_to_stderr;
pub use kept::own_command;
pub use plan::Plan;
pub use protection::GAPS;
pub use run::{Options, run};
pub use secret_file::open_secret_file;
pub use secret_values::{scrubbed, secret_values};
pub use served::ensure_serve;
pub use start::Prepared;
pub use stop::stop;
use zapbox_base::Folders;
pub use zapbox_gate::network::{Mode as NetworkMode, prepare_tls};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    NoHome(#[from] zapbox_base::NoHome),
    #[error("cannot use the configuration {path:?}: {problem}")]
    Config { path: PathBuf, problem: String },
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
