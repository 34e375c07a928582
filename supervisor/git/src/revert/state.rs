//! Takes back the files that go as bytes: bookkeeping, and the state of an unfinished operation.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::files::Files;
use super::kind::{Kind, split_worktree};
use super::outcome::RefOutcome;
use super::ref_values::target;
use super::reflog::Log;
use super::summary::place;
use super::{Draft, edits};

pub fn revert(files: &Files, refs: &RefOutcome, draft: &mut Draft) -> io::Result<()> {
    let joined = |path: &Path| edits::join(files.edits(path).iter().cloned());
    let head_of = |path: &Path| split_worktree(path).0.join("HEAD");
    for path in files.changed(Kind::Bookkeeping) {
        let content = edits::take_back(&joined(path), &files.now(path)?).clone();
        draft.contents.insert(
            path.into(),
            content.filter(|_| refs.wanted.contains_key(&head_of(path))),
        );
    }
    let mut by_head = BTreeMap::<_, Vec<_>>::new();
    files
        .changed(Kind::Operation)
        .for_each(|path| by_head.entry(head_of(path)).or_default().push(path));
    // An operation's files only make sense together, and with the commit that it began on.
    for (head, paths) in by_head {
        let branch = target(&refs.wanted, &head).unwrap_or(&head);
        let mut is_whole = !refs.left.contains(&head)
            && !refs.left.contains(branch)
            && !Log::read(files, &head)?.was_used_since();
        let (mut contents, mut is_there) = (Vec::new(), false);
        for path in paths.into_iter().filter(|it| !joined(it).is_empty()) {
            let (now, original) = (files.now(path)?, files.original(path)?);
            is_whole &= *edits::take_back(&joined(path), &now) == original;
            is_there |= now.is_some() && now != original;
            contents.extend((now != original).then(|| (path.to_owned(), original)));
        }
        let what = format!("an unfinished merge, rebase or the like{}", place(&head));
        if is_whole && !contents.is_empty() {
            let verb = if contents.iter().any(|it| it.1.is_some()) {
                "brings back"
            } else {
                "cancels"
            };
            draft.reversal.summary.push(format!("{verb} {what}"));
            draft.contents.extend(contents);
        } else if is_there {
            draft.leave(what, "someone else has gone on with it");
        }
    }
    Ok(())
}
