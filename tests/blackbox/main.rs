//! Black-box tests of the built binary. They need only Rust, a C compiler and git.

mod harness;
mod prompt;
mod rules;
mod scratch;
mod terminal;
