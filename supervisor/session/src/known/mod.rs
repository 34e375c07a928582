//! The hosts that ordinary work needs, and that therefore raise no question.

mod cache;
mod inquiry;
mod managers;
mod registries;

pub use registries::Registries;
