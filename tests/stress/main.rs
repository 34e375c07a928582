//! Black-box tests under load: bounded, seeded, and on scratch files and loopback only.
//!
//! They count the supervisor's descriptors, which takes root. zapbox runs as an ordinary user.

// They are about the exec gate and the file broker.
#![cfg(target_os = "linux")]

mod common;
mod depths;
mod kills;
mod races;
mod sessions;
mod workloads;
