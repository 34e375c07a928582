//! Whether git ignores a folder, by the repository's own files (gitignore(5)).

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use zapbox_base::paths;

use crate::GitFolder;

/// Whether a new file in `folder` would be ignored, in the work tree at `top`.
pub fn is_ignored(top: &Path, folder: &Path) -> bool {
    let mut search = Search::default();
    let add = |search: &mut Search, file: &Path, as_in: &Path| {
        let (text, name) = (paths::settings(file), as_in.join(".gitignore"));
        let text = text.unwrap_or_default();
        let _ = search.add_patterns_buffer(text.as_bytes(), name, Some(top), Default::default());
    };
    if let Some(git) = GitFolder::open(&top.join(".git"), None) {
        add(&mut search, &git.common.join("info/exclude"), top);
    }
    let file = folder.join("any file");
    let from_top = Vec::from_iter(file.ancestors().take_while(|above| *above != top));
    from_top.into_iter().rev().any(|path| {
        let parent = path.parent().unwrap_or(top);
        add(&mut search, &parent.join(".gitignore"), parent);
        let name = path.strip_prefix(top).unwrap_or(path);
        let name = name.as_os_str().as_bytes();
        let found =
            search.pattern_matching_relative_path(name.into(), Some(path != file), Case::Sensitive);
        found.is_some_and(|it| !it.pattern.is_negative())
    })
}
