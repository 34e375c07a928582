//! The one reader of git's configuration files.

mod syntax;

use std::path::{Path, PathBuf};

use zapbox_base::paths;

pub use syntax::{Malformed, Setting, parse, render};

const LARGEST_FILE: u64 = 1 << 20;
/// Ends a circle of includes.
pub(crate) const MOST_FILES: usize = 64;

/// Settings by full name, such as `remote.origin.url`. Only the middle part keeps its case.
/// There are none at all if any line is in doubt.
#[derive(Debug, Default)]
pub struct Config(Vec<(String, String)>);

impl Config {
    /// Absent files hold nothing. Includes are listed like any setting, and not followed.
    pub fn read(files: &[PathBuf]) -> Option<Config> {
        let mut config = Config::default();
        for file in files.iter().filter(|file| *file != Path::new("/dev/null")) {
            config.parse(str::from_utf8(&paths::read(file, LARGEST_FILE)?).ok()?)?;
        }
        Some(config)
    }

    pub fn of(content: &[u8]) -> Option<Config> {
        let mut config = Config::default();
        config.parse(&String::from_utf8_lossy(content))?;
        Some(config)
    }

    fn parse(&mut self, text: &str) -> Option<()> {
        for entry in syntax::parse_plain(text)? {
            let (name, value) = (entry.name(), entry.value.unwrap_or("true".to_owned()));
            self.0.push((name, value));
        }
        Some(())
    }

    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        (self.settings()).filter_map(move |(key, value)| (key == name).then_some(value))
    }
}

/// `files` and all that they include, whatever the condition, and then the hooks' folders that they name.
pub fn files_and_hooks(mut files: Vec<PathBuf>, home: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut hooks = Vec::new();
    for index in 0..MOST_FILES {
        let Some(file) = files.get(index).cloned() else {
            break;
        };
        let text = paths::settings(&file).unwrap_or_default();
        // Even past a mistake, which the owner may mend while the session runs.
        for setting in parse(&text).unwrap_or_else(|malformed| malformed.readable) {
            let Some(value) = setting.value.as_ref().filter(|value| !value.is_empty()) else {
                continue;
            };
            let path = paths::expand_home(value.as_ref(), home);
            if setting.is_include() {
                files.push(file.with_file_name("").join(path));
            } else if setting.section == "core" && setting.key == "hookspath" {
                hooks.push(path);
            }
        }
    }
    files.truncate(MOST_FILES);
    (files, hooks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_is_read() {
        let mut config = Config::default();
        let text =
            "\u{feff}; note\r\n[Remote \"Up\"]\r\n\tURL = \"/a #b\"/c ; why\r\n[core]\r\nbare\r\n";
        config.parse(text).unwrap();
        let settings: Vec<_> = config.settings().collect();
        assert_eq!(
            settings,
            [("remote.Up.url", "/a #b/c"), ("core.bare", "true")]
        );
    }

    #[test]
    fn rarer_forms_are_not_guessed_at() {
        for text in [
            "[remote \"a\"] url = x",
            "[a] b = [c]",
            "[a]\nb = c\\\nd",
            "[remote \"a\\b\"]",
        ] {
            assert_eq!(Config::default().parse(text), None, "{text}");
        }
    }

    #[test]
    fn one_doubtful_line_spoils_the_file() {
        assert!(Config::of(b"[a]\nb = c\nd e\n").is_none());
        assert!(Config::of(b"[core \"pager\0\"]\nb = c\n").is_none());
    }
}
