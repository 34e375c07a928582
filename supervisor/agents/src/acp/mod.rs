//! The Agent Client Protocol, by which a chat session drives its agent.

mod launch;
mod login;

pub use launch::{Start, program_variable, start};
pub use login::is_logged_out;
