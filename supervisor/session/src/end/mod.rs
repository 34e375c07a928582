//! A session's end: stopping it, what the owner is told, and what is kept.

pub mod retention;
pub mod stop;
pub mod summary;
