//! What is staged and not committed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use zapbox_base::Context;

use super::files::{Files, path_from};
use super::index::tree;
use super::index_format::Index;
use super::plumbing::Plumbing;
use super::{Changes, Content, ref_values, reftable};

/// The paths whose entries in `index` differ from `HEAD`'s. Each comes with what is staged for it,
/// if there is something and `is_wanted` holds. `content` stands in for the file's own.
pub fn staged(
    context: &Context,
    git_folder: &Path,
    index: &Path,
    content: Option<Content>,
    is_wanted: impl Fn(&Path) -> bool,
) -> io::Result<Vec<(PathBuf, Content)>> {
    let unchanged = Changes::new();
    let files = Files::open(git_folder, &unchanged)?;
    let git = Plumbing::new(context, git_folder, &files, false)?;
    let refs = match files.now("reftable/tables.list")? {
        Some(_) => reftable::read_now(&files)?,
        None => ref_values::read(&files)?,
    };
    let head = ref_values::resolve(&refs, &index.with_file_name("HEAD"));
    let content = content.map_or_else(|| files.now(index), Ok)?;
    let both = [
        Index::read(&files, &git, index, &content)?,
        tree(&git, head)?,
    ];
    let mut staged = Vec::new();
    for path in BTreeSet::from_iter(both.iter().flat_map(|it| it.entries.keys())) {
        let [id, committed] = (both.each_ref()).map(|it| Some(&it.get(path).first()?.id));
        if id != committed {
            let id = id.filter(|_| is_wanted(path_from(path)));
            let blob = id.and_then(|id| git.run(&format!("cat-file blob {id}"), "").ok());
            staged.push((path_from(path).to_owned(), blob));
        }
    }
    Ok(staged)
}
