//! Reads agents' settings. A file that is absent or broken counts as empty, and is for the agent to report.

use std::path::{Path, PathBuf};

use serde_json::Value;
use zapbox_base::paths;

pub fn text(file: &Path) -> String {
    paths::read_text(file).unwrap_or_default()
}

pub fn mentions(file: &Path, words: &[&str]) -> bool {
    let text = text(file);
    words.iter().any(|word| text.contains(word))
}

pub fn json(file: &Path) -> Value {
    parse_json(&text(file))
}

pub fn parse_json(text: &str) -> Value {
    // An agent's state can be megabytes long, and has no comments.
    serde_json::from_str(text)
        .or_else(|_| jsonc_parser::parse_to_serde_value(text, &Default::default()))
        .unwrap_or_default()
}

pub fn list(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let names = paths::entries(&folder).into_iter();
    names.map(move |name| folder.join(name))
}
