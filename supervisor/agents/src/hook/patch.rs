//! The files that a patch in Codex's format touches. opencode takes the same format.

const MARKERS: [&str; 4] = [
    "*** Add File:",
    "*** Delete File:",
    "*** Update File:",
    "*** Move to:",
];

/// Every file that is added, deleted, changed or moved, under its old name and its new one.
pub fn paths(patch: &str) -> impl Iterator<Item = &str> {
    // The agents accept a marker with spaces around it.
    patch.lines().filter_map(|line| {
        let path = MARKERS.iter().find_map(|m| line.trim().strip_prefix(m))?;
        Some(path.trim())
    })
}

/// Codex applies `apply_patch <<EOF` and `cd FOLDER && apply_patch <<EOF` itself, with no shell.
/// For such a script, this is the folder that its paths start from.
pub fn folder_of_script(script: &str) -> Option<&str> {
    let first = script.trim_start().lines().next()?;
    let (folder, command) = match first.strip_prefix("cd ") {
        Some(rest) => rest.split_once("&&")?,
        None => ("", first),
    };
    ["apply_patch", "applypatch"]
        .iter()
        .any(|name| command.trim_start().starts_with(name))
        .then(|| folder.trim().trim_matches(['"', '\'']))
}

/// Whether the script is one `apply_patch` with a quoted heredoc, and so could run nothing else.
pub fn is_all_of(script: &str) -> bool {
    let lines: Vec<&str> = script.trim_end().split('\n').collect();
    let [first, body @ .., last] = &lines[..] else {
        return false;
    };
    let is_word = last.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_word && *first == format!("apply_patch <<'{last}'") && !body.contains(last)
}
