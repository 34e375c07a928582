//! Black-box tests that need real agents and toolchains, which `.ci/run` installs.

// They are Debian's programs, and many run in a network namespace.
#![cfg(target_os = "linux")]

mod agents;
mod bundles;
mod clock;
mod cpython;
mod file_tools;
mod init;
mod internet;
mod lend_https;
mod lend_ssh;
mod lending;
mod login_shells;
mod long;
mod make;
mod manual;
mod network;
mod registries;
mod runaway;
mod servers;
mod service;
mod toolchains;
mod undo;
