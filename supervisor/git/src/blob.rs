//! Whether a repository holds a file's very content.

use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};
use zapbox_base::paths;

use crate::{GitFolder, LARGEST_INDEX, index, work_tree_around};

/// Whether the index has `content` for the file at `path`. A session can write the index, but
/// cannot name the hash of what it has not read.
pub fn is_staged(path: &Path, content: &[u8]) -> bool {
    let top = path.parent().and_then(work_tree_around);
    let folder = top.and_then(|top| GitFolder::open(&top.join(".git"), None));
    let index = folder.and_then(|it| paths::read(&it.own.join("index"), LARGEST_INDEX));
    let (Some(index), Some(name)) = (index, top.and_then(|top| path.strip_prefix(top).ok())) else {
        return false;
    };
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    let is_listed = |id: &[u8]| {
        let mut is_found = false;
        index::for_each_entry(&index, id.len(), |entry| {
            is_found |= entry.name == name && entry.id == id
        });
        is_found
    };
    is_listed(&Sha1::digest(&blob)) || is_listed(&Sha256::digest(&blob))
}
