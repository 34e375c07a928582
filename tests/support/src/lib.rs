//! Runs the built zapbox as an ordinary user in a scratch home.
//!
//! ```no_run
//! use zapbox_test_support::{Answer, Scratch};
//!
//! let scratch = Scratch::new();
//! let outcome = scratch.sh("git commit --allow-empty -m x").answering(Answer::Deny);
//! assert_eq!(outcome.exits(126).rules(), ["floor:git-commit"]);
//! assert_eq!(scratch.commits(), 0);
//! ```
//!
//! Everything here panics on failure, and every wait has a time limit.

#![forbid(unsafe_code)]

mod chat;
mod command;
mod fixture;
mod fuzz;
pub mod https;
mod outcome;
mod probe;
mod process;
mod programs;
mod running;
mod scratch;
mod stat;
pub mod telegram;
mod tty;
mod user;
mod wait;
mod web;

pub use chat::{AGENT, Chat, Topic};
pub use command::Cmd;
pub use fixture::Fixture;
pub use fuzz::Fuzzer;
pub use nix::sys::signal::Signal;
pub use outcome::Outcome;
pub use probe::{Answer, Probe};
pub use process::{is_alive, send};
pub use running::Running;
pub use scratch::{FAKE_KEY, PATH, Scratch};
pub use stat::Stat;
pub use tty::{Tty, open_pty};
pub use user::hand_over;
pub use vt100;
pub use wait::{LIMIT, wait_until};
pub use web::Web;
