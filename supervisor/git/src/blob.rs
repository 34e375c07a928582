//! What a repository's index holds for a file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};
use zapbox_base::paths;

use crate::{GitFolder, History, LARGEST_INDEX, index, work_tree_around};

/// Whether the index has `content` for the file at `path`. A session can write the index, but
/// cannot name the hash of what it has not read.
pub fn is_staged(path: &Path, content: &[u8]) -> bool {
    let top = path.parent().and_then(work_tree_around);
    let name = top.and_then(|top| path.strip_prefix(top).ok());
    (top.and_then(index_of).zip(name)).is_some_and(|(index, name)| lists(&index, name, content))
}

/// The content that the index has for a small file.
pub fn staged_content(path: &Path) -> Option<Vec<u8>> {
    let top = work_tree_around(path.parent()?)?;
    let (index, name, mut ids) = (index_of(top)?, path.strip_prefix(top).ok()?, Vec::new());
    for hash_length in [Sha1::output_size(), Sha256::output_size()] {
        index::for_each_entry(&index, hash_length, |entry| {
            ids.extend((entry.name == name).then(|| hex::encode(entry.id)))
        });
    }
    let folder = GitFolder::open(&top.join(".git"), None)?;
    ids.iter()
        .find_map(|id| History::of(&folder.common).content(id))
}

/// The files of the work tree at `top` that are wanted by their name, and of which [`is_staged`] holds.
pub fn staged_files(top: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (index, mut names) = (index_of(top).unwrap_or_default(), BTreeSet::new());
    for hash_length in [Sha1::output_size(), Sha256::output_size()] {
        index::for_each_entry(&index, hash_length, |entry| {
            names.extend(is_wanted(entry.name).then(|| entry.name.to_owned()))
        });
    }
    let content = |name: &Path| paths::read(&top.join(name), LARGEST_INDEX);
    names.retain(|name| content(name).is_some_and(|it| lists(&index, name, &it)));
    names.iter().map(|name| top.join(name)).collect()
}

fn index_of(top: &Path) -> Option<Vec<u8>> {
    let folder = GitFolder::open(&top.join(".git"), None)?;
    paths::read(&folder.own.join("index"), LARGEST_INDEX)
}

fn lists(index: &[u8], name: &Path, content: &[u8]) -> bool {
    let blob = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
    let is_listed = |id: &[u8]| {
        let mut is_found = false;
        index::for_each_entry(index, id.len(), |entry| {
            is_found |= entry.name == name && entry.id == id
        });
        is_found
    };
    is_listed(&Sha1::digest(&blob)) || is_listed(&Sha256::digest(&blob))
}
