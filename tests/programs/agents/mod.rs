//! The real agents inside zapbox or behind its hook, driven by a scripted model.

mod acp;
mod auth;
mod claude;
mod codex;
mod generate;
mod hooks;
mod image;
mod mcp;
mod messages;
pub mod model;
mod network;
pub mod offline;
mod responses;
mod rig;
mod scenarios;
mod shim_only;
mod state;
mod turns;
mod usage;
