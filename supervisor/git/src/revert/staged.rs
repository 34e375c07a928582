//! What is staged and not committed.

use std::io;
use std::path::{Path, PathBuf};

use super::files::{Files, path_from};
use super::index::tree;
use super::index_format::Index;
use super::plumbing::Plumbing;
use super::{Content, Draft, ref_values, reftable};

/// The paths whose entries in `index` differ from `HEAD`'s. Each comes with what is staged for it,
/// if there is something and `is_wanted` holds. `content` stands in for the file's own.
pub fn staged(
    git_folder: &Path,
    index: &Path,
    content: Option<Content>,
    is_wanted: impl Fn(&Path) -> bool,
) -> io::Result<Vec<(PathBuf, Content)>> {
    let files = Files::open(git_folder, &[])?;
    let git = Plumbing::new(git_folder, &files, false)?;
    let refs = match files.now("reftable/tables.list")? {
        Some(_) => reftable::revert(&files, &git, &mut Draft::default())?.now,
        None => ref_values::read(&files)?,
    };
    let committed = tree(
        &git,
        ref_values::resolve(&refs, &index.with_file_name("HEAD")),
    )?;
    let content = content.map_or_else(|| files.now(index), Ok)?;
    let index = Index::read(&files, &git, index, &content)?;
    let id = |index: &Index, path| index.get(path).first().map(|it| it.id.clone());
    let paths =
        std::collections::BTreeSet::from_iter(index.entries.keys().chain(committed.entries.keys()));
    let differing = paths
        .into_iter()
        .filter(|path| id(&index, path) != id(&committed, path));
    let read = |path: &'_ Vec<u8>| {
        let id = index
            .get(path)
            .first()
            .filter(|_| is_wanted(path_from(path)));
        let blob = id.and_then(|it| git.run(&format!("cat-file blob {}", it.id), "").ok());
        (path_from(path).to_owned(), blob)
    };
    Ok(differing.map(read).collect())
}
