//! Where Claude Code's settings, state and flags name a server.

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

use super::{Claude, FOLDER_VARIABLE, MANAGED, VALUED};
use crate::Endpoint;
use crate::arguments::{self, Argument};
use crate::json::{each, items};
use crate::{Agent, LaunchContext, files};

pub fn endpoints(
    variables: &[String],
    args: &[OsString],
    context: &LaunchContext,
) -> Vec<Endpoint> {
    let arguments = arguments::split(args, VALUED);
    let (user, settings) = (context.user(), owners_settings(&arguments, context));

    let mut lists = given("--mcp-config", &arguments, context);
    if arguments::find(&arguments, &["--strict-mcp-config"]).is_none() {
        let state = files::json(&user.folder(FOLDER_VARIABLE, "").join(".claude.json"));
        // What the user has told Claude Code about this project is kept in their own state.
        let about = state["projects"][context.project.to_str().unwrap_or_default()].clone();
        lists.extend([approved(&about, &settings, context), about, state]);
    }

    let models = settings.iter().flat_map(|layer| {
        let model = |name: &String| {
            Some(Endpoint::model(
                layer["env"][name].as_str()?,
                name,
                Vec::new(),
            ))
        };
        variables.iter().filter_map(model)
    });
    let servers = lists.iter().flat_map(|it| each(&it["mcpServers"], "/url"));
    let variable = |name: &str| {
        let set = settings
            .iter()
            .find_map(|layer| layer["env"][name].as_str());
        set.or(context.text(name))
    };
    let region = variable("CLAUDE_CODE_USE_BEDROCK").and(variable("AWS_REGION"));
    let bedrock = region.into_iter().flat_map(|region| {
        let url = |service| format!("https://{service}.{region}.amazonaws.com");
        ["bedrock", "bedrock-runtime"]
            .map(|it| Endpoint::model(&url(it), "ANTHROPIC_BEDROCK_BASE_URL", Vec::new()))
    });
    models
        .chain(bedrock)
        .chain(servers.map(Endpoint::server))
        .collect()
}

/// The layers that are not the project's.
pub fn owners_settings(arguments: &[Argument], context: &LaunchContext) -> Vec<Value> {
    let mut settings = given("--settings", arguments, context);
    let own = Claude.folder(&context.user()).join("settings.json");
    let managed = Path::new(MANAGED).join("managed-settings.json");
    settings.extend([files::json(&own), files::json(&managed)]);
    settings
}

/// The project's `.mcp.json`, with only the servers that the user has approved in a trusted project.
fn approved(about: &Value, settings: &[Value], context: &LaunchContext) -> Value {
    if about["hasTrustDialogAccepted"] != true {
        return Value::Null;
    }
    let local = files::json(&context.project.join(".claude/settings.local.json"));
    let layers = || settings.iter().chain([about, &local]);
    let is_in = |key: &str, name: &str| layers().any(|it| items(&it[key]).any(|one| one == name));
    let all = layers().any(|layer| layer["enableAllProjectMcpServers"] == true);
    let mut list = files::json(&context.project.join(".mcp.json"));
    if let Some(servers) = list.get_mut("mcpServers").and_then(Value::as_object_mut) {
        servers.retain(|name, _| {
            (all || is_in("enabledMcpjsonServers", name)) && !is_in("disabledMcpjsonServers", name)
        });
    }
    list
}

/// The values of an option that takes JSON, or a file of it.
fn given(option: &str, arguments: &[Argument], context: &LaunchContext) -> Vec<Value> {
    let load = |text: &str| match text.trim_start().starts_with('{') {
        true => files::parse_json(text),
        false => files::json(&context.cwd.join(text)),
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
