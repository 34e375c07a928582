//! opencode has plugins in place of hooks. This one is a file of its own, which calls the hook.

use std::path::Path;

use serde_json::Value;

use crate::Error;
use crate::hook::INJECTED_VARIABLE;
use crate::hook::command::path_text;
use crate::install::{HookFile, Problem};

const PLUGIN: &str = include_str!("zapbox.js");
const TURN_PLUGIN: &str = include_str!("turns.js");
const FIRST_WORDS: &str = "// Written by `zapbox hook install opencode`";

pub struct PluginFile;

impl HookFile for PluginFile {
    fn name(&self) -> &'static str {
        "plugins/zapbox.js"
    }

    fn add(&self, text: &str, file: &Path, zapbox: &Path) -> Result<String, Problem> {
        self.remove(text, file)?;
        Ok(calling(PLUGIN, zapbox)?)
    }

    fn remove(&self, text: &str, _file: &Path) -> Result<String, Problem> {
        if text.is_empty() || text.starts_with(FIRST_WORDS) {
            Ok(String::new())
        } else {
            Err("it is not zapbox's plugin".into())
        }
    }
}

/// The plugin for one session. It does not stand back, as an installed one then does.
pub fn injected(zapbox: &Path) -> Result<String, Error> {
    let cleared = format!("OVERRIDES = {{ {INJECTED_VARIABLE}: \"\" }}");
    calling(&PLUGIN.replacen("OVERRIDES = {}", &cleared, 1), zapbox)
}

/// The plugin that reports each prompt of one session.
pub fn for_turns(zapbox: &Path) -> Result<String, Error> {
    calling(TURN_PLUGIN, zapbox)
}

fn calling(plugin: &str, zapbox: &Path) -> Result<String, Error> {
    let path = Value::from(path_text(zapbox)?);
    Ok(plugin.replacen("ZAPBOX = \"zapbox\"", &format!("ZAPBOX = {path}"), 1))
}
