//! Reads git's configuration files, in the plain form that git itself writes.

use std::path::{Path, PathBuf};

use crate::world::paths;

const LARGEST_FILE: u64 = 1 << 20;

/// Settings by full name, such as `remote.origin.url`. Only the middle part keeps its case.
#[derive(Debug, Default)]
pub(crate) struct Config(Vec<(String, String)>);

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
        // git ends a setting's name at a NUL, so what follows one would only mislead us.
        (!content.contains(&0)).then_some(())?;
        config.parse(&String::from_utf8_lossy(content))?;
        Some(config)
    }

    fn parse(&mut self, text: &str) -> Option<()> {
        let mut section = String::new();
        for line in text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim_ascii)
        {
            if let Some(header) = line.strip_prefix('[') {
                section = section_name(header.strip_suffix(']')?)?;
            } else if !line.is_empty() && !line.starts_with(['#', ';']) {
                let (key, text) = line.split_once('=').unwrap_or((line, "true"));
                let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
                key.trim_ascii().bytes().all(is_plain).then_some(())?;
                let key = format!("{section}.{}", key.trim_ascii().to_lowercase());
                self.0.push((key, value(text.trim_ascii())?));
            }
        }
        Some(())
    }

    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.settings()
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| value)
    }
}

/// `remote "origin"` becomes `remote.origin`.
fn section_name(header: &str) -> Option<String> {
    // Every setting carries a copy of its section's name, so a long one would multiply.
    if header.len() > 512 || header.contains([']', '\\']) {
        return None;
    }
    match header.split_once('"') {
        Some((kind, name)) => Some(format!(
            "{}.{}",
            kind.trim_ascii().to_lowercase(),
            name.strip_suffix('"')?
        )),
        None => Some(header.to_lowercase()),
    }
}

/// `None` for a value that goes on in the next line.
fn value(text: &str) -> Option<String> {
    let mut value = String::new();
    let mut quoted = false;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => quoted = !quoted,
            '#' | ';' if !quoted => return Some(value.trim_ascii_end().to_owned()),
            '\\' => value.push(match chars.next()? {
                'n' => '\n',
                't' => '\t',
                'b' => '\x08',
                other => other,
            }),
            _ => value.push(c),
        }
    }
    Some(value)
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
}
