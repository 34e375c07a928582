//! What the agent finds around it: its variables, its shims, and settings for git and `gh`.

pub mod authority;
pub mod binary;
pub mod gh;
pub mod git_helpers;
pub mod java_store;
pub mod lending;
pub mod proxy;
pub mod shims;
