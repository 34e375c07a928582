//! The `zapbox` command.

#![forbid(unsafe_code)]

fn main() {}
