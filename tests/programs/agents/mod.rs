//! The real agents inside zapbox or behind its hook, driven by a scripted model.

mod acp;
mod auth;
mod claude;
mod codex;
mod generate;
mod hooks;
mod image;
pub mod keyring;
pub mod logins;
mod mcp;
mod messages;
pub mod model;
mod network;
pub mod offline;
pub mod owner;
pub mod providers;
mod responses;
pub mod rig;
mod scenarios;
mod shim_only;
mod state;
mod turns;
mod usage;
mod websocket;
