//! A session's life and its terminal.

mod brakes;
mod diagnostics;
mod lifecycle;
mod ptys;
pub mod terminal;
mod upgrade;
mod worktree;
