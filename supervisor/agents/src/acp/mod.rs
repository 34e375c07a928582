//! The Agent Client Protocol, by which a chat session drives its agent.

mod call;
mod launch;
mod login;
mod update;
mod wire;

pub use call::{Abilities, Block, Opened, Origin, cut_short, is_steered};
pub use launch::{Start, is_own_part, program_variable, start};
pub use login::is_logged_out;
pub use update::{Choices, Edit, Status, ToolCall, ToolCalls, Update};
pub use wire::{Call, Fault, Frame, LARGEST_FRAME, Line, Lines, unknown_method};
