//! Settings for one run of Claude Code, which it lays over those in the user's files.

use std::error::Error as Cause;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::{Error, Setting};

const LARGEST_FILE: u64 = 2 << 20;

#[derive(Default)]
pub struct Settings(Map<String, Value>);

impl Settings {
    /// Reads the value of the user's `--settings`: a JSON object, or the path of one.
    pub fn load(given: &OsStr, setting: &Setting) -> Result<Self, Error> {
        let (origin, text) = match given
            .to_str()
            .filter(|text| text.trim_start().starts_with('{'))
        {
            // Not quoted in an error, since it may hold a key.
            Some(json) => ("JSON".to_owned(), Ok(json.to_owned())),
            None => (
                format!("file {given:?}"),
                read(&setting.cwd.join(given), setting.project),
            ),
        };
        text.and_then(|text| {
            Ok(Self(serde_json::from_str(
                text.trim_start_matches('\u{feff}'),
            )?))
        })
        .map_err(|cause| Error::ClaudeSettings {
            origin,
            cause: cause.to_string(),
        })
    }

    /// Adds `ours`, which wins where both have a value.
    pub fn insist(&mut self, ours: Value) {
        if let Value::Object(ours) = ours {
            overlay(&mut self.0, ours);
        }
    }

    /// Adds `ours`, which yields where both have a value.
    pub fn suggest(&mut self, ours: Value) {
        if let Value::Object(ours) = ours {
            let theirs = mem::replace(&mut self.0, ours);
            overlay(&mut self.0, theirs);
        }
    }

    /// Writes them to a file, because a command line is public and settings may hold keys.
    pub fn save(self, folder: &Path) -> Result<PathBuf, Error> {
        let path = folder.join("claude-settings.json");
        match fs::write(&path, Value::Object(self.0).to_string()) {
            Ok(()) => Ok(path),
            Err(cause) => Err(Error::Write { path, cause }),
        }
    }
}

fn read(path: &Path, project: &Path) -> Result<String, Box<dyn Cause>> {
    // The session gets a copy, so a link that an earlier session planted could fetch it a secret.
    if let Some(link) = path.ancestors().find(|step| leads_out(step, project)) {
        return Err(format!("{link:?} is a link out of the project; name the file itself").into());
    }
    let mut text = String::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)?;
    if text.len() as u64 > LARGEST_FILE {
        return Err("it is larger than 2 MiB".into());
    }
    Ok(text)
}

fn leads_out(path: &Path, project: &Path) -> bool {
    let inside = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|real| real.starts_with(project))
    };
    path.is_symlink() && path.parent().is_some_and(inside) && !inside(path)
}

/// Merges objects and joins arrays, as Claude Code does between its layers of settings.
fn overlay(lower: &mut Map<String, Value>, upper: Map<String, Value>) {
    for (key, value) in upper {
        match (lower.entry(key).or_insert(Value::Null), value) {
            (Value::Object(lower), Value::Object(upper)) => overlay(lower, upper),
            (Value::Array(lower), Value::Array(upper)) => lower.extend(upper),
            (lower, upper) => *lower = upper,
        }
    }
}
