//! Black-box tests of the built binary. They need only Rust, a C compiler and git.

// Some of what the modules share is used only by those for Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod chat;
mod check;
mod common;
mod config;
mod fake_telegram;
mod hook_install;
mod hooks;
mod import;
mod ledger_chain;
mod ledger_store;
mod medium;
mod profiles;
mod seatbelt;
mod security_page;
mod shim_only;
mod telegram;
mod token_file;
mod trust;

// These need the exec gate, a broker, undo or Linux's own tools, or expect a session that announces nothing.
cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        mod allowances;
        mod auth;
        mod boundary;
        mod brakes;
        mod branches;
        mod broker;
        mod bulk_delete;
        mod caches;
        mod chat_agents;
        mod chat_edges;
        mod chat_output;
        mod chat_restarts;
        mod chat_turns;
        mod deputy;
        mod diagnostics;
        mod differential;
        mod doctor;
        mod downgrade;
        mod file_kinds;
        mod gate;
        mod gitlinks;
        mod harness;
        mod isolation;
        mod ledger_entries;
        mod lend_ssh;
        mod lifecycle;
        mod limits;
        mod log;
        mod log_review;
        mod medium_token;
        mod network;
        mod older_landlock;
        mod output;
        mod paths;
        mod post_files;
        mod post_rig;
        mod posts;
        mod probes;
        mod prompt;
        mod proxy;
        mod ptys;
        mod report_url;
        mod retention;
        mod rules;
        mod runs_later;
        mod scratch;
        mod secrets;
        mod selftest;
        mod service;
        mod setup;
        mod sockets;
        mod store_faults;
        mod store_format;
        mod syscalls;
        mod telegram_faults;
        mod telegram_reports;
        mod terminal;
        mod turns;
        mod undo;
        mod upgrade;
        mod write_roots;
    }
}
