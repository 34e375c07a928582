//! Where Claude Code's settings, state and flags name a server.

use std::ffi::OsString;

use serde_json::Value;

use super::{each, parse, read};
use crate::Setting;
use crate::arguments::{self, Argument};
use crate::claude::VALUED;

pub fn endpoints(variables: &[String], args: &[OsString], setting: &Setting) -> Vec<String> {
    let arguments = arguments::split(args, VALUED);
    let mut settings = given("--settings", &arguments, setting);
    settings.push(read(
        &setting
            .folder("CLAUDE_CONFIG_DIR", ".claude")
            .join("settings.json"),
    ));
    settings.push(read("/etc/claude-code/managed-settings.json".as_ref()));

    let mut lists = given("--mcp-config", &arguments, setting);
    if !arguments
        .iter()
        .any(|argument| argument.option == "--strict-mcp-config")
    {
        let mut state = read(&setting.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"));
        // What the user has told Claude Code about this project is kept in their own state.
        let project = setting.project.to_str().unwrap_or_default();
        let about = state
            .get_mut("projects")
            .and_then(|all| all.get_mut(project));
        let about = about.map(Value::take).unwrap_or_default();
        lists.extend([approved(&about, &settings, setting), about, state]);
    }

    let models = settings.iter().flat_map(|layer| {
        variables
            .iter()
            .filter_map(|name| layer["env"][name].as_str().map(str::to_owned))
    });
    let servers = lists
        .iter()
        .flat_map(|list| each(&list["mcpServers"], "/url"));
    models.chain(servers).collect()
}

/// The project's `.mcp.json`, with only the servers that the user has approved in a trusted project.
fn approved(about: &Value, settings: &[Value], setting: &Setting) -> Value {
    if about["hasTrustDialogAccepted"] != true {
        return Value::Null;
    }
    let local = read(&setting.project.join(".claude/settings.local.json"));
    let layers = || settings.iter().chain([about, &local]);
    let is_in = |key: &str, name: &str| {
        let mut names = layers().filter_map(|layer| layer[key].as_array()).flatten();
        names.any(|listed| listed == name)
    };
    let all = layers().any(|layer| layer["enableAllProjectMcpServers"] == true);
    let mut list = read(&setting.project.join(".mcp.json"));
    if let Some(servers) = list.get_mut("mcpServers").and_then(Value::as_object_mut) {
        servers.retain(|name, _| {
            (all || is_in("enabledMcpjsonServers", name)) && !is_in("disabledMcpjsonServers", name)
        });
    }
    list
}

/// The values of an option that takes JSON, or a file of it.
fn given(option: &str, arguments: &[Argument], setting: &Setting) -> Vec<Value> {
    let load = |text: &str| {
        if text.trim_start().starts_with('{') {
            parse(text)
        } else {
            read(&setting.cwd.join(text))
        }
    };
    let mut values = Vec::new();
    let mut continues = false;
    for argument in arguments {
        let is_value = argument.option == option || (continues && argument.word().is_some());
        // This one takes every word up to the next option.
        continues = is_value && option == "--mcp-config";
        values.extend(argument.text().filter(|_| is_value).map(load));
    }
    values
}
