//! An edit that the agent reports, as a unified diff. No file is read for it.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use zapbox_agents::acp::Edit;

use super::conversation_store::ConversationStore;
use crate::page::shown;

/// In characters.
const LONGEST_DIFF: usize = 200_000;
const LONGEST_NAME: usize = 300;
/// After this the diff is still right, but longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

///  `None` if nothing changed.
pub fn diff(edit: &Edit, project: &Path, chat: &ConversationStore) -> Option<String> {
    let old = edit.old.unwrap_or_default();
    if edit.old == Some(edit.new) {
        return None;
    }
    let path = Path::new(edit.path);
    let name = shown(path.strip_prefix(project).unwrap_or(path));
    let name = chat.shorten(&name, LONGEST_NAME);
    // Whole, since a hunk can hold the middle of a private key without the lines that mark it.
    let (old, new) = (chat.scrub(old), chat.scrub(edit.new));
    let lines = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(&*old, &*new);
    let before = edit.old.map_or("/dev/null".into(), |_| format!("a/{name}"));
    let mut patch = lines.unified_diff();
    patch.header(&before, &format!("b/{name}"));
    Some(chat.shorten(&patch.to_string(), LONGEST_DIFF))
}
