//! The real Codex and Claude Code inside zapbox, driven by a scripted model.

mod claude;
mod codex;
mod messages;
mod model;
mod offline;
mod responses;
mod rig;
mod scenarios;
