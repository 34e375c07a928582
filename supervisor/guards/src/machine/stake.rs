//! What an action would change, in a few words for the owner. It informs and decides nothing.

use std::fs;
use std::path::PathBuf;

use zapbox_base::{Shown, paths};
use zapbox_git as git;
use zapbox_policy::{PushCommand, Subject};

/// Counting further would hold up the question.
const MOST_COUNTED: usize = 20_000;

/// `reason` is what the probe says already.
pub fn stake(subject: &Subject, reason: &str) -> Option<String> {
    let head = |repository| Some(git::route(repository, None)?.head);
    let text = match subject {
        Subject::Trees(trees) => count_files(trees),
        Subject::Commit(repository) => format!("the history of {}", head(repository)?),
        Subject::Discard(repository, _) => format!("uncommitted work on {}", head(repository)?),
        Subject::Push(push) => {
            let git::Route { head, remote, urls } =
                git::route(&push.repository, push.remote.as_deref())?;
            let is_news = |url: &str| !reason.contains(&goes_to(url));
            let remote = match &urls[..] {
                [_, _, ..] => format!("the remote {remote} at {}", urls.join(" and ")),
                [url] if is_news(url) => format!("the remote {remote} at {url}"),
                [] if !is_news(&remote) => "the remote".to_owned(),
                _ => format!("the remote {remote}"),
            };
            // The push may name another branch.
            format!("{remote} ({head} is checked out)")
        }
    };
    Some(Shown::text(text.as_ref()).to_string())
}

/// How a probe's reason names the destination of a push.
pub(crate) fn goes_to(url: &str) -> String {
    format!(" It goes to {}.", Shown::text(url.as_ref()))
}

/// Where a push goes first, by the repository's own files.
pub(crate) fn destination(push: &PushCommand) -> Option<String> {
    let (route, folder) = (
        git::route(&push.repository, push.remote.as_deref())?,
        &push.repository.folder,
    );
    let url = route.urls.into_iter().next().unwrap_or(route.remote);
    // A folder is named where it really is. Git starts from the top of the work tree.
    let top = git::work_tree_around(folder).unwrap_or(folder);
    match url.strip_prefix("file://").unwrap_or(&url) {
        folder if !folder.contains(':') => {
            let real = paths::resolve(&top.join(folder));
            (folder.contains('/') || real.exists()).then(|| real.to_string_lossy().into_owned())
        }
        _ => Some(url),
    }
}

fn count_files(trees: &[PathBuf]) -> String {
    let kind = |path: &PathBuf| Some((path.clone(), fs::symlink_metadata(path).ok()?.is_dir()));
    let mut unseen: Vec<(PathBuf, bool)> = trees.iter().filter_map(kind).collect();
    let (mut files, mut found) = (0, unseen.len());
    while let Some((path, is_folder)) = unseen.pop() {
        if !is_folder {
            files += 1;
            continue;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            found += 1;
            if found > MOST_COUNTED {
                return format!("more than {MOST_COUNTED} files and folders");
            }
            unseen.push((
                entry.path(),
                entry.file_type().is_ok_and(|kind| kind.is_dir()),
            ));
        }
    }
    format!("{files} {}", if files == 1 { "file" } else { "files" })
}
