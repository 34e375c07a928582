//! Takes back the files that go as bytes: bookkeeping, and the state of an unfinished operation.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::files::Files;
use super::kind::{Kind, split_worktree};
use super::ref_values::{RefOutcome, target};
use super::reflog::Log;
use super::summary::place;
use super::{Reversal, edits};

pub fn revert(files: &Files, refs: &RefOutcome, reversal: &mut Reversal) -> io::Result<()> {
    let joined = |path: &Path| edits::join(files.edits(path).iter().cloned());
    let head_of = |path: &Path| split_worktree(path).0.join("HEAD");
    for path in files.changed(Kind::Bookkeeping) {
        let content = edits::take_back(&joined(path), &files.now(path)?).clone();
        let stays = refs.wanted.contains_key(&head_of(path));
        reversal.write(path, content.filter(|_| stays));
    }
    let mut by_head = BTreeMap::<_, Vec<_>>::new();
    for path in files.changed(Kind::Operation) {
        by_head.entry(head_of(path)).or_default().push(path);
    }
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
            let returns = contents.iter().any(|it| it.1.is_some());
            let verb = if returns { "brings back" } else { "cancels" };
            reversal.summary.push(format!("{verb} {what}"));
            reversal.writes.extend(contents);
        } else if is_there {
            reversal.leave(what, "someone else has gone on with it");
        }
    }
    Ok(())
}
