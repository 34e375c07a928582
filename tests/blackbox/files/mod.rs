//! Which changes to files ask, and the broker that makes them.

mod branches;
mod broker;
mod bulk_delete;
mod differential;
mod file_kinds;
mod gitlinks;
mod paths;
mod runs_later;
mod scratch;
mod scripts_repositories;
