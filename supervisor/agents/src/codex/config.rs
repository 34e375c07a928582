//! Codex's configuration as one run will see it, for the servers that it names.

use std::path::Path;

use serde_json::{Value, json};

use super::{Codex, MANAGED};
use crate::Endpoint;
use crate::arguments::{self, Argument};
use crate::json::{each, entries, items, overlay};
use crate::{Agent, LaunchContext, files};

/// The providers that Codex has built in for models on this machine, and their ports.
const LOCAL_PROVIDERS: [(&str, &str); 2] = [("ollama", "11434"), ("lmstudio", "1234")];

/// A file that is absent or broken counts as empty: Codex reports it better than we could.
pub struct Config(Value);

impl Config {
    /// The layers from the lowest up: the system's, the user's, a trusted project's, and `-c`.
    pub fn load(arguments: &[Argument], context: &LaunchContext) -> Config {
        let has = |names: &[&str]| arguments::find(arguments, names).is_some();
        let values = |names: &'static [&str]| {
            let given = arguments.iter().filter(|it| names.contains(&it.option));
            given.filter_map(Argument::text)
        };
        let home = Codex.folder(&context.user());
        let mut config = Config(read(&Path::new(MANAGED).join("config.toml")));
        if !has(&["--ignore-user-config"]) {
            config.add(read(&home.join("config.toml")));
        }
        for profile in values(&["-p", "--profile"]) {
            config.add(read(&home.join(format!("{profile}.config.toml"))));
        }
        // These options start Codex in another folder, which has its own files and its own trust.
        if !has(&["-C", "--cd", "--worktree"])
            && config.trusts(context.project)
            && let Some(servers) =
                read(&context.project.join(".codex/config.toml")).get("mcp_servers")
        {
            config.add(json!({"mcp_servers": servers}));
        }
        for layer in values(&["-c", "--config"]).filter_map(read_override) {
            config.add(layer);
        }
        if has(&["--oss"]) {
            let named = values(&["--local-provider"]).next();
            let provider = named.or(config.0["oss_provider"].as_str());
            config.add(json!({"model_provider": provider.unwrap_or("ollama")}));
        }
        config
    }

    /// The URLs of the models and of the MCP servers.
    pub fn endpoints(&self, context: &LaunchContext) -> Vec<Endpoint> {
        let servers = each(&self.0["mcp_servers"], "/url").into_iter();
        let mut urls = Vec::from_iter(servers.map(Endpoint::server));
        for (name, provider) in entries(&self.0["model_providers"]) {
            let variables = entries(&provider["env_http_headers"]).map(|(_, it)| it);
            let variables = variables
                .chain([&provider["env_key"]])
                .filter_map(Value::as_str);
            let headers =
                entries(&provider["http_headers"]).map(|(it, _)| format!("http_headers.{it}"));
            let fields = headers.chain(["experimental_bearer_token".into()]);
            let fields = fields.map(|it| format!("model_providers.{name}.{it}"));
            let keys = variables.map(str::to_owned).chain(fields).collect();
            let login = if provider["requires_openai_auth"] == true {
                "openai"
            } else {
                ""
            };
            urls.extend(
                provider["base_url"]
                    .as_str()
                    .map(|url| Endpoint::model(url, login, keys)),
            );
        }
        for key in ["openai_base_url", "chatgpt_base_url"] {
            urls.extend(
                self.0[key]
                    .as_str()
                    .map(|url| Endpoint::model(url, "openai", Vec::new())),
            );
        }
        for (name, usual_port) in LOCAL_PROVIDERS {
            if self.0["model_provider"] == name {
                let port = context.text("CODEX_OSS_PORT").unwrap_or(usual_port);
                urls.push(Endpoint::model(
                    &format!("http://localhost:{port}"),
                    name,
                    Vec::new(),
                ));
            }
        }
        urls
    }

    /// Codex starts an MCP server with only a few variables, and without the proxy's it has no
    /// network. These are the `-c` values that pass them on.
    pub fn proxy_overrides(&self, context: &LaunchContext) -> Vec<String> {
        let names = context.env.iter().filter_map(|(name, _)| name.to_str());
        let proxies: Vec<Value> = names
            .filter(|name| name.to_ascii_lowercase().ends_with("_proxy"))
            .map(Value::from)
            .collect();
        let started = entries(&self.0["mcp_servers"])
            .filter(|(_, server)| server["enabled"] != false && server.get("command").is_some())
            // `-c` has no way to quote a key.
            .filter(|(name, _)| !proxies.is_empty() && !name.contains(['.', '=']));
        let pass_on = |(name, server): (&String, &Value)| {
            let all = Vec::from_iter(items(&server["env_vars"]).chain(&proxies));
            let all = toml::Value::try_from(all).ok()?;
            Some(format!("mcp_servers.{name}.env_vars={all}"))
        };
        started.filter_map(pass_on).collect()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0[key].as_str()
    }

    /// The settings of the chosen provider. Null for one that is built in.
    pub fn provider(&self) -> &Value {
        &self.0["model_providers"][self.text("model_provider").unwrap_or_default()]
    }

    pub fn needs_openai_login(&self) -> bool {
        self.text("model_provider").is_none_or(|it| it == "openai")
            || self.provider()["requires_openai_auth"] == true
    }

    fn trusts(&self, project: &Path) -> bool {
        entries(&self.0["projects"])
            .any(|(path, entry)| Path::new(path) == project && entry["trust_level"] == "trusted")
    }

    fn add(&mut self, layer: Value) {
        overlay(&mut self.0, layer, false);
    }
}

fn read(file: &Path) -> Value {
    toml::from_str(&files::text(file)).unwrap_or(json!({}))
}

/// `a.b=value` as an object. As in Codex, a value that is not TOML is a string.
fn read_override(text: &str) -> Option<Value> {
    let (path, value) = text.split_once('=')?;
    let value = match value.trim().parse::<toml::Value>() {
        Ok(value) => json!(value),
        Err(_) => value.trim().trim_matches(['"', '\'']).into(),
    };
    // No key that is read here lies deeper.
    let keys: Vec<_> = path.trim().splitn(4, '.').collect();
    Some(keys.iter().rfold(value, |value, key| json!({*key: value})))
}
