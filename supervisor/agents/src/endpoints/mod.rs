//! The models and MCP servers that the user has pointed an agent at.
//!
//! They are read once, before the agent starts, because a session can write these files. A
//! project's file counts only where the user has told the agent to trust it.

mod claude;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

use crate::codex::config::Config;
use crate::{Setting, arguments, codex};

/// The URLs that the agent with this profile name will dial. `variables` are those that its
/// profile says hold one.
pub fn endpoints(
    agent: &str,
    variables: &[String],
    args: &[OsString],
    setting: &Setting,
) -> Vec<String> {
    let mut urls = match agent {
        "claude" => claude::endpoints(variables, args, setting),
        "codex" => Config::load(&arguments::split(args, codex::VALUED), setting).endpoints(setting),
        "gemini" => gemini(variables, setting),
        "opencode" => opencode(setting),
        _ => Vec::new(),
    };
    urls.extend(variables.iter().filter_map(|name| variable(name, setting)));
    urls.iter().map(|url| expand(url, setting)).collect()
}

fn gemini(variables: &[String], setting: &Setting) -> Vec<String> {
    let folder = setting.folder("GEMINI_CLI_HOME", "").join(".gemini");
    let settings = read(&folder.join("settings.json"));
    let mut urls = ["/url", "/httpUrl"]
        .map(|key| each(&settings["mcpServers"], key))
        .concat();
    let dotenv = zapbox_profiles::read_text(&folder.join(".env")).unwrap_or_default();
    for (name, value) in dotenv.lines().filter_map(|line| line.split_once('=')) {
        let name = name.trim().trim_start_matches("export ");
        if variables.iter().any(|variable| variable == name) {
            urls.push(value.trim().trim_matches(['"', '\'']).to_owned());
        }
    }
    urls
}

fn opencode(setting: &Setting) -> Vec<String> {
    let folder = setting
        .folder("XDG_CONFIG_HOME", ".config")
        .join("opencode");
    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let named = setting
        .variable("OPENCODE_CONFIG")
        .map(|file| setting.cwd.join(file));
    let inline = variable("OPENCODE_CONFIG_CONTENT", setting).map(|text| parse(&text));
    let layers = files
        .iter()
        .chain(&named)
        .map(|file| read(file))
        .chain(inline);
    layers
        .flat_map(|layer| {
            [
                each(&layer["provider"], "/options/baseURL"),
                each(&layer["mcp"], "/url"),
            ]
        })
        .flatten()
        .collect()
}

/// The text at `pointer` in each entry of `table` that is not switched off.
fn each(table: &Value, pointer: &str) -> Vec<String> {
    let entries = table
        .as_object()
        .into_iter()
        .flat_map(|table| table.values());
    entries
        .filter(|entry| entry["enabled"] != false)
        .filter_map(|entry| Some(entry.pointer(pointer)?.as_str()?.to_owned()))
        .collect()
}

/// Null if the file is absent or broken, which is for the agent to report.
fn read(file: &Path) -> Value {
    parse(&zapbox_profiles::read_text(file).unwrap_or_default())
}

pub fn parse(text: &str) -> Value {
    // Claude Code's state can be megabytes long, and has no comments.
    serde_json::from_str(text)
        .or_else(|_| jsonc_parser::parse_to_serde_value(text, &Default::default()))
        .unwrap_or_default()
}

fn variable(name: &str, setting: &Setting) -> Option<String> {
    Some(setting.variable(name)?.to_str()?.to_owned())
}

/// Fills in `${NAME}`, `${NAME:-default}` and opencode's `{env:NAME}`.
fn expand(url: &str, setting: &Setting) -> String {
    let fill = |piece: &str| {
        let piece = piece.strip_suffix('}')?;
        let (before, reference) = piece.split_once("${").or(piece.split_once("{env:"))?;
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        Some(before.to_owned() + variable(name, setting).as_deref().unwrap_or(default))
    };
    url.split_inclusive('}')
        .map(|piece| fill(piece).unwrap_or_else(|| piece.to_owned()))
        .collect()
}
