//! Turns an action into a verdict, without I/O.
//!
//! A [`Command`] is first read into what it does: a program, its options and the paths it
//! touches. The rules in `rules.toml` are then matched against that reading, never against the
//! raw words. Whatever must be known about the disk is asked of a [`World`].

#![forbid(unsafe_code)]

mod arguments;
mod command;
mod places;
mod policy;
mod programs;
mod rule;
mod shell;
mod shown;
mod touch;
mod world;

pub use command::Command;
pub use places::Places;
pub use policy::{Policy, Ruling, Verdict};
pub use shell::Script;
pub use shown::Shown;
pub use world::{Kind, Repository, Subject, World};
