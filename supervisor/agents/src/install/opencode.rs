//! opencode has plugins in place of hooks. This one is a file of its own, which calls the hook.

use std::path::Path;

use serde_json::Value;

use super::Problem;
use crate::hook::path_text;

const PLUGIN: &str = include_str!("../../opencode/zapbox.js");
const FIRST_WORDS: &str = "// Written by `zapbox hook install opencode`";

pub fn add(text: &str, zapbox: &Path) -> Result<String, Problem> {
    remove(text)?;
    let path = Value::from(path_text(zapbox)?);
    Ok(PLUGIN.replacen("ZAPBOX = \"zapbox\"", &format!("ZAPBOX = {path}"), 1))
}

pub fn remove(text: &str) -> Result<String, Problem> {
    if text.is_empty() || text.starts_with(FIRST_WORDS) {
        Ok(String::new())
    } else {
        Err("it is not zapbox's plugin".into())
    }
}
