//! opencode has plugins in place of hooks. This one is a file of its own, which calls the hook.

use std::path::Path;

use serde_json::Value;

use super::Problem;
use crate::Error;
use crate::hook::{INJECTED_VARIABLE, path_text};

const PLUGIN: &str = include_str!("../../opencode/zapbox.js");
const TURN_PLUGIN: &str = include_str!("../../opencode/turns.js");
const FIRST_WORDS: &str = "// Written by `zapbox hook install opencode`";

pub(super) fn add(text: &str, zapbox: &Path) -> Result<String, Problem> {
    remove(text)?;
    Ok(calling(PLUGIN, zapbox)?)
}

/// The plugin for one session. It does not stand back, as an installed one then does.
pub fn injected_plugin(zapbox: &Path) -> Result<String, Error> {
    let cleared = format!("OVERRIDES = {{ {INJECTED_VARIABLE}: \"\" }}");
    calling(&PLUGIN.replacen("OVERRIDES = {}", &cleared, 1), zapbox)
}

/// The plugin that reports each prompt of one session.
pub fn turn_plugin(zapbox: &Path) -> Result<String, Error> {
    calling(TURN_PLUGIN, zapbox)
}

fn calling(plugin: &str, zapbox: &Path) -> Result<String, Error> {
    let path = Value::from(path_text(zapbox)?);
    Ok(plugin.replacen("ZAPBOX = \"zapbox\"", &format!("ZAPBOX = {path}"), 1))
}

pub(super) fn remove(text: &str) -> Result<String, Problem> {
    if text.is_empty() || text.starts_with(FIRST_WORDS) {
        Ok(String::new())
    } else {
        Err("it is not zapbox's plugin".into())
    }
}
