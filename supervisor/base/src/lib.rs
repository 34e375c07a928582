//! What every part of zapbox needs, each written once.

#![forbid(unsafe_code)]

mod build_output;
mod clock;
mod context;
mod environment;
mod folders;
mod growing_list;
mod host;
mod host_rule;
mod netrc;
mod network_mode;
mod opening;
pub mod paths;
pub mod secrets;
mod shown;
pub mod time;
mod url;
mod writable;

pub use build_output::BuildOutputNames;
pub use clock::Clock;
pub use context::Context;
pub use environment::Environment;
pub use folders::{Folders, NoHome};
pub use growing_list::GrowingList;
pub use host::{Host, HostError};
pub use host_rule::HostRule;
pub use netrc::netrc_login;
pub use network_mode::NetworkMode;
pub use opening::{Opening, OpeningKind};
pub use shown::Shown;
pub use url::{Url, without_url_logins, without_url_passwords};
pub use writable::WritableFolders;

/// The allowance for an `rm -rf` of what is absent, disposable or made in the session.
pub const OWN_REMOVALS: &str = "floor:rm-rf:own";
