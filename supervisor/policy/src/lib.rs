//! Turns an action into a verdict, without I/O.
//!
//! A [`Command`] is first read into what it does: a program, its options and the paths it
//! touches. The rules in `rules.toml` are then matched against that reading, never against the
//! raw words. A [`Script`] is judged as the commands that it may run. Whatever
//! must be known about the disk is asked of a [`Machine`].

#![forbid(unsafe_code)]

mod arguments;
mod bundle;
mod command;
mod examples;
mod flow;
mod glob;
mod judgement;
mod launcher;
mod machine;
mod part;
mod places;
mod policy;
mod programs;
mod rule;
mod rule_error;
mod rule_id;
mod script;
mod shell;
mod shells;

mod tool;
mod tools;
mod touch;
mod unknown;
mod user;
mod wildcard;

pub use bundle::Bundle;
pub use command::Command;
pub use examples::Examples;
pub use glob::PathRule;
pub use judgement::{Finding, Judgement, RuleInfo, Ruling, Scope, Verdict};
pub use machine::{Kind, Machine, PushCommand, Repository, Subject};
pub use places::Places;
pub use policy::Policy;
pub use programs::is_file_tool;
pub use programs::read_only::is_system_shell;
pub use rule_error::RuleError;
pub use rule_id::RuleId;
pub use shell::{Script, is_wrapper};
pub use shells::is_shell;
pub use tool::{ToolCall, ToolKind};
pub use user::{EXCEPTIONS, Example, UserRule, UserTier};
