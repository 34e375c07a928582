//! The owner's and the project's settings.

mod agent_only;
mod idle_rules;
mod import;
mod lending;
mod profiles;
mod trust;
mod user_file;
