//! The Agent Client Protocol, by which a chat session drives its agent.

mod call;
mod launch;
mod permission;
mod update;
mod wire;

pub use call::{Block, Capabilities, Opened, Origin, early_stop_reason, is_steered};
pub(crate) use launch::users_program;
pub use launch::{Start, is_own_part, start};
pub use permission::Permission;
pub(crate) use permission::given_name;
pub use update::{Choices, Edit, Status, ToolCall, ToolCalls, Update};
pub use wire::{Call, Frame, LARGEST_FRAME, Line, Lines, RpcError, unknown_method};
