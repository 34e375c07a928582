//! The owner's own variables and files of settings, as they are outside the session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zapbox_base::{Environment, WritableFolders, paths};

/// What stands in for a variable that is not set.
const DEFAULTS: [(&str, &str); 7] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("CARGO_HOME", "~/.cargo"),
    ("GOENV", "$XDG_CONFIG_HOME/go/env"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("NETRC", "~/.netrc"),
    ("UV_CREDENTIALS_DIR", "$XDG_DATA_HOME/uv/credentials"),
];

#[derive(Clone)]
pub struct Owner {
    pub home: PathBuf,
    pub env: Environment,
    /// All that the session can write.
    pub writable: WritableFolders,
}

impl Owner {
    pub fn place(&self, template: &str) -> Option<PathBuf> {
        place(template, &self.home, &self.env.0)
    }

    /// The texts of those of these files that exist, and that the session cannot change.
    pub fn texts(&self, templates: &[&str]) -> Vec<String> {
        let files = templates.iter().filter_map(|it| self.place(it));
        let files = files.filter(|it| it.is_file() && !self.writable.could_change(it));
        files.filter_map(|it| paths::read_text(&it).ok()).collect()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.non_empty(name)?.to_str()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.env.0.iter()).filter_map(|(name, value)| name.to_str().zip(value.to_str()))
    }
}

/// A path that starts with `/`, `~` or `$NAME`.
pub fn place(template: &str, home: &Path, env: &[(OsString, OsString)]) -> Option<PathBuf> {
    let (start, rest) = template.split_once('/').unwrap_or((template, ""));
    let mut path = match start.strip_prefix('$') {
        Some(name) => match env.iter().find(|(key, it)| key == name && !it.is_empty()) {
            Some((_, value)) => Path::new("/").join(value),
            None => place(DEFAULTS.iter().find(|(key, _)| *key == name)?.1, home, env)?,
        },
        None if start == "~" => home.to_owned(),
        None => PathBuf::from("/"),
    };
    path.extend(Path::new(rest));
    Some(path)
}
