//! Reads git's own files. No program that a repository's settings or hooks name is ever run.

#![forbid(unsafe_code)]

pub mod revert;
