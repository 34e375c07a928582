//! Which git subcommands can be aliases, and what an alias's text means.

use std::ffi::OsString;

/// git ignores an alias that has one of these names. A name missing here costs only a lookup.
const BUILT_IN: &str = "add am annotate apply archive bisect blame branch bundle cat-file
    check-attr check-ignore check-ref-format checkout checkout-index cherry cherry-pick clean clone
    commit commit-graph commit-tree config count-objects credential describe diff diff-files
    diff-index diff-tree fast-export fast-import fetch fetch-pack for-each-ref format-patch fsck gc
    grep hash-object help index-pack init log ls-files ls-remote ls-tree maintenance merge
    merge-base merge-file merge-tree mktag mktree mv name-rev notes pack-objects pack-refs prune
    pull push range-diff read-tree rebase receive-pack reflog remote repack replace rerere reset
    restore rev-list rev-parse revert rm send-pack shortlog show show-ref sparse-checkout stash
    status switch symbolic-ref tag unpack-objects update-index update-ref upload-pack var
    verify-commit verify-tag version worktree write-tree";

pub(super) fn is_built_in(subcommand: &str) -> bool {
    crate::arguments::is_among(subcommand, BUILT_IN)
}

/// The words of an alias, split as git splits them.
///
/// `None` for no alias, and for a shell alias (`!...`): the gate sees the commands that it runs.
pub(super) fn words(text: &str) -> Option<Vec<OsString>> {
    if text.is_empty() || text.starts_with('!') {
        return None;
    }
    crate::arguments::split(text)
}
