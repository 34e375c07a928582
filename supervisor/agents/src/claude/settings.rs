//! Settings for one run of Claude Code, which it lays over those in the user's files.

use std::error::Error as Cause;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::mem;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::json::{items, overlay};
use crate::{Error, LaunchContext};

const LARGEST_FILE: u64 = 2 << 20;

/// An object. As between Claude Code's own layers, lists are joined.
pub struct Settings(Value);

impl Settings {
    pub fn empty() -> Self {
        Self(Map::new().into())
    }

    /// Reads the value of the user's `--settings`: a JSON object, or the path of one.
    pub fn load(given: &OsStr, context: &LaunchContext) -> Result<Self, Error> {
        let (origin, loaded) = match given.to_str() {
            // Not quoted in an error, since it may hold a key.
            Some(json) if json.trim_start().starts_with('{') => ("JSON".into(), Self::parse(json)),
            _ => {
                let loaded = Self::from_file(&context.cwd.join(given), context.project);
                (format!("file {given:?}"), loaded)
            }
        };
        let refusal = |cause| format!("cannot use Claude Code's `--settings` {origin}: {cause}");
        loaded.map_err(|cause| Error::Launch(refusal(cause)))
    }

    fn parse(text: &str) -> Result<Self, Box<dyn Cause>> {
        let object = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        Ok(Self(Value::Object(object)))
    }

    fn from_file(path: &Path, project: &Path) -> Result<Self, Box<dyn Cause>> {
        let mut settings = Self::parse(&read(path, project)?)?;
        let folder = path.parent().unwrap_or(path).canonicalize()?;
        let lists = settings
            .0
            .get_mut("permissions")
            .and_then(Value::as_object_mut);
        let lists = lists.into_iter().flat_map(Map::values_mut);
        for rule in lists.filter_map(Value::as_array_mut).flatten() {
            if let Some(anchored) = rule.as_str().and_then(|rule| anchor(rule, &folder)) {
                *rule = anchored.into();
            }
        }
        Ok(settings)
    }

    pub fn has_ask_rules(&self) -> bool {
        items(&self.0["permissions"]["ask"]).next().is_some()
    }

    /// Adds `ours`, which wins where both have a value.
    pub fn force(&mut self, ours: Value) {
        overlay(&mut self.0, ours, true);
    }

    /// Adds `ours`, which yields where both have a value.
    pub fn default_to(&mut self, ours: Value) {
        let theirs = mem::replace(&mut self.0, ours);
        overlay(&mut self.0, theirs, true);
    }

    /// Writes them to a file, because a command line is public and settings may hold keys.
    pub fn save(self, context: &LaunchContext) -> Result<PathBuf, Error> {
        context.save("claude-settings.json", &self.0.to_string())
    }
}

fn read(path: &Path, project: &Path) -> Result<String, Box<dyn Cause>> {
    // The session gets a copy, so a link that an earlier session planted could fetch it a secret.
    if let Some(link) = path.ancestors().find(|step| leads_out(step, project)) {
        return Err(format!("{link:?} is a link out of the project; name the file itself").into());
    }
    let mut text = String::new();
    (File::open(path)?.take(LARGEST_FILE + 1)).read_to_string(&mut text)?;
    if text.len() as u64 > LARGEST_FILE {
        return Err("it is larger than 2 MiB".into());
    }
    Ok(text)
}

fn leads_out(path: &Path, project: &Path) -> bool {
    let inside = |path: &Path| path.canonicalize().is_ok_and(|it| it.starts_with(project));
    path.is_symlink() && path.parent().is_some_and(inside) && !inside(path)
}

/// `Edit(/src)` starts at the folder of its settings file, which the copy is not in. `Edit(//src)`
/// starts at the root.
fn anchor(rule: &str, folder: &Path) -> Option<String> {
    let (tool @ ("Edit" | "Read"), rest) = rule.split_once("(/")? else {
        return None;
    };
    let mut pattern = String::new();
    for character in folder.to_str()?.trim_end_matches('/').chars() {
        if "\\*?[]".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    (!rest.starts_with('/')).then(|| format!("{tool}(/{pattern}/{rest}"))
}
