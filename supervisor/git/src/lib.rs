//! Reads git's command lines, index, refs and settings.
//!
//! No program that a repository's settings or hooks name is ever run. Only [`revert`] and
//! [`outgoing`] start git, in a scratch repository, and [`command_line`] does no I/O at all. A session
//! may have written any file that is read here, so every read is bounded, and `None` means that we
//! cannot be certain.

#![forbid(unsafe_code)]

mod blob;
mod byte_reader;
pub mod command_line;
pub mod config;
mod folder;
mod history;
mod ignore;
mod index;
mod linked_folder;
pub mod outgoing;
mod pack;
mod push;
mod refs;
pub mod revert;
mod work_tree;

pub use blob::{is_staged, staged_content, staged_files};
pub use config::Config;
pub use folder::{GitFolder, common_folder_of, work_tree_around, work_trees_of};
pub use history::History;
pub use ignore::is_ignored;
pub use index::{LARGEST_INDEX, gitlinks};
pub use linked_folder::LinkedFolder;
pub use push::{Route, changed_by_push, is_set_to_force, rewritten, route};
pub use refs::{Ref, Target, changed_by_table, is_zero, read_refs, refs_in};
pub use work_tree::{changed_by_commit, changed_by_discard, tracked};
