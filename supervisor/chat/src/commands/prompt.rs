//! Plain text, and the files that come with it.

use std::fs;
use std::path::PathBuf;

use super::invocation::{CommandError, CommandResult, Invocation, refuse};
use crate::platform::Platform;
use crate::tables::{OrderKind, orders, spool};

/// In bytes, well within what a file system takes.
const LONGEST_NAME: usize = 120;

pub async fn prompt(
    invocation: &Invocation<'_>,
    platform: &impl Platform,
    text: &str,
) -> CommandResult {
    let (store, message) = (invocation.store, &invocation.message);
    let id = invocation.conversation()?.id;
    if text.trim().is_empty() {
        return refuse(
            "The agent did not get that file. Send it again, with a caption that says what to do with it.",
        );
    }
    let spool = spool::folder(store, &id)?;
    // The same names after a restart, so a download that was cut off leaves nothing behind.
    let names: Vec<_> = (invocation.inbox_rows.iter().zip(&message.files))
        .map(|(row, file)| format!("{row}-{}", plain_name(file.name.as_deref())))
        .collect();
    let mut unclaimed = Unclaimed(Vec::from_iter(names.iter().map(|name| spool.join(name))));
    unclaimed.remove();
    for (file, path) in message.files.iter().zip(&unclaimed.0) {
        (platform.save_attachment(file, path).await)
            .map_err(|cause| CommandError::Refused(format!("The prompt was not run: {cause}")))?;
    }
    invocation.commit(|| -> CommandResult {
        // It may have been stopped during the download.
        let id = invocation.conversation()?.id;
        Ok(orders::add(store, &id, OrderKind::Prompt, text, &names)?)
    })?;
    unclaimed.0.clear();
    Ok(())
}

/// Files that no order owns yet. They go if the prompt fails or is overtaken.
struct Unclaimed(Vec<PathBuf>);

impl Unclaimed {
    fn remove(&self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        self.remove();
    }
}

/// The sender chose the name. What is left of it is one harmless path component, with its extension.
fn plain_name(name: Option<&str>) -> String {
    let name = name.and_then(|name| name.rsplit(['/', '\\']).next());
    let is_plain = |c: char| c.is_alphanumeric() || ".-".contains(c);
    let name = name.unwrap_or_default().replace(|c| !is_plain(c), "_");
    let cut = name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME));
    match name[cut..].trim_start_matches(['.', '-']) {
        "" => "file".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_becomes_one_short_plain_component() {
        assert_eq!(
            plain_name(Some("../../.ssh/my notes\n.txt")),
            "my_notes_.txt"
        );
        for nothing in [None, Some(""), Some(".."), Some("a/")] {
            assert_eq!(plain_name(nothing), "file");
        }
        let long = plain_name(Some(&format!("{}.pdf", "é".repeat(500))));
        assert!(
            long.len() <= LONGEST_NAME && long.ends_with("é.pdf"),
            "{long}"
        );
    }
}
