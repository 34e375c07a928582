//! An edit that the agent reports, as a unified diff. No file is read for it.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;
use zapbox_agents::acp::Edit;
use zapbox_base::Shown;

use super::conversation_store::ConversationStore;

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
    let name = Shown::text(path.strip_prefix(project).unwrap_or(path).as_os_str());
    let name = chat.shorten(&name.to_string(), LONGEST_NAME);
    // Whole, since a hunk can hold the middle of a private key without the lines that mark it.
    let (old, new) = (chat.scrub(old), chat.scrub(edit.new));
    let lines = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(&*old, &*new);
    let before = edit.old.map_or("/dev/null".into(), |_| format!("a/{name}"));
    let patch = lines
        .unified_diff()
        .header(&before, &format!("b/{name}"))
        .to_string();
    Some(chat.shorten(&patch, LONGEST_DIFF))
}
