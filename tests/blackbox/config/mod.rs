//! The owner's and the project's settings.

mod import;
mod lending;
mod profiles;
mod trust;
mod user_file;
