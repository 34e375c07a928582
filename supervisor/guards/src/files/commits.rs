//! What the journal needs to know when a ref moves: a checkpoint for each commit, and the packed refs.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use zapbox_base::paths;
use zapbox_git::GitFolder;
use zapbox_sandbox::files::{Actor, Change, Effect};

use super::FileGuard;

/// The words with which git starts a reflog's message when it has made a commit.
const COMMITTING: [&str; 4] = ["commit", "cherry-pick", "revert", "am"];

impl FileGuard {
    /// `call` has all the changes that come with `change`.
    pub(super) fn note_commit(&self, actor: &Actor, change: &Change, call: &[Change]) {
        let path = &change.path;
        let is_ref = path.extension().is_none_or(|it| it != "lock") && !super::is_folder(change);
        let holds_refs = |top: &&Path| {
            ["refs", "HEAD", "reftable"]
                .iter()
                .any(|it| top.ends_with(it))
        };
        let mut tops = path.ancestors().filter(|top| is_ref && holds_refs(top));
        let Some(git) = tops.find_map(|top| GitFolder::open(top.parent()?, None)) else {
            return;
        };
        let Ok(name) = path.strip_prefix(&git.own) else {
            return;
        };
        // Where a ref has no file, its value is there. Without it, an undo leaves such a ref.
        let _ = self.journal.snapshot(&git.common.join("packed-refs"));
        let ([source, _], Effect::Put(_), Some(git_process)) =
            (call, change.effect, actor.lineage().first())
        else {
            return;
        };
        let subject = match last_line(&git.own.join("logs").join(name)) {
            Some(line) => {
                let value = paths::read(&source.path, 128).unwrap_or_default();
                subject_in(&line, String::from_utf8_lossy(&value).trim()).map(str::to_owned)
            }
            // With no reflog in a file, only `git commit` is known, by the message that it leaves.
            None if git_process.argv.iter().any(|word| word == "commit")
                && (name.starts_with("refs/heads") || name.ends_with("tables.list")) =>
            {
                let message = paths::settings(&git.own.join("COMMIT_EDITMSG"));
                message.map(|text| text.lines().next().unwrap_or_default().to_owned())
            }
            None => None,
        };
        if let Some(subject) = subject {
            let subject = super::turns::first_line(self.gate.redactor(), &subject);
            let label = format!("after the commit \"{subject}\"");
            self.journal.checkpoint_after(git_process.process, label);
        }
    }
}

/// Of a reflog's line, if it records a commit whose id is `value`.
fn subject_in<'a>(line: &'a str, value: &str) -> Option<&'a str> {
    let (entry, message) = line.split_once('\t')?;
    let (how, subject) = message.split_once(": ")?;
    let verb = how.split(' ').next()?;
    let is_commit = COMMITTING.contains(&verb) || subject.starts_with("Merge made");
    (is_commit && entry.split(' ').nth(1) == Some(value)).then_some(subject)
}

fn last_line(path: &Path) -> Option<String> {
    let (mut file, mut end) = (paths::open(path, u64::MAX)?, Vec::new());
    let start = file.metadata().ok()?.len().saturating_sub(4096);
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(4096).read_to_end(&mut end).ok()?;
    Some(String::from_utf8_lossy(&end).lines().last()?.to_owned())
}
