//! Black-box tests of the built binary. They need only Rust, a C compiler and git.

mod allowances;
mod boundary;
mod check;
mod common;
mod config;
mod deputy;
mod downgrade;
mod fake_telegram;
mod gate;
mod harness;
mod hook_install;
mod hooks;
mod import;
mod isolation;
mod lifecycle;
mod medium;
mod medium_token;
mod probes;
mod prompt;
mod ptys;
mod rules;
mod scratch;
mod secrets;
mod syscalls;
mod terminal;
mod trust;
