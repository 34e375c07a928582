//! Standard output. It lives in the session crate, which prints `diff` and `undo` itself.
//!
//! A command whose exit status is a verdict, or that has work left, calls `carry_on` first.

pub use zapbox_session::out::*;
