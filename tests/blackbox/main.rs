//! Black-box tests of the built binary, in a folder for each subject. They need only Rust, a C compiler and git.
//!
//! A module is for Linux alone if it needs the exec gate, a broker, undo or Linux's own tools, or
//! expects a session that announces nothing.

// Some of what the modules share is used only by those for Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod agents;
mod chat;
#[cfg(target_os = "linux")]
mod cli;
mod commands;
mod common;
mod config;
mod docs;
#[cfg(target_os = "linux")]
mod files;
mod harness;
mod ledger;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod probes;
#[cfg(target_os = "linux")]
mod reads;
#[cfg(target_os = "linux")]
mod refusals;
mod sandbox;
mod seatbelt;
#[cfg(target_os = "linux")]
mod session;
#[cfg(target_os = "linux")]
mod undo;
#[cfg(target_os = "linux")]
mod usage;
