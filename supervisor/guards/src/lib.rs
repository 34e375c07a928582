//! The guards. Each turns one kind of event in a session into an action and asks the gate about it.
//!
//! A guard holds a [`zapbox_gate::GateHandle`] and the facts that it needs. What one has approved
//! reaches another only as a grant. The session assembles them.

#![forbid(unsafe_code)]

mod commands;
mod credentials;
mod files;
mod http;
mod listener;
mod loans;
pub mod machine;
pub mod network;
mod pass;
mod reads;
mod refusals;
mod runaway;
mod shim_client;
mod usage;
mod workers;

pub use commands::{CommandGuard, Layers, Permission, Removals, Stage};
pub use credentials::{CallableAgents, CredentialGuard, GH_PLACEHOLDER};
pub use files::{FileGuard, FileSetup, OwnBranch, SaveDisposable};
pub use listener::{Listener, Relays};
pub use loans::{Keyring, Loans, SHORTEST_KEY};
pub use network::NetworkGuard;
pub use pass::Pass;
pub use reads::{ReadGuard, holds_values, value_patterns};
pub use refusals::Refusals;
pub use runaway::RunawayGuard;
