//! Codex's configuration as one run will see it, for the servers that it names.

use std::path::Path;

use toml::{Table, Value};

use super::{Codex, MANAGED};
use crate::arguments::Argument;
use crate::{Agent, LaunchContext, files};

/// The providers that Codex has built in for models on this machine, and their ports.
const LOCAL_PROVIDERS: [(&str, &str); 2] = [("ollama", "11434"), ("lmstudio", "1234")];

/// A file that is absent or broken counts as empty: Codex reports it better than we could.
#[derive(Default)]
pub struct Config(Table);

impl Config {
    /// The layers from the lowest up: the system's, the user's, a trusted project's, and `-c`.
    pub fn load(arguments: &[Argument], context: &LaunchContext) -> Config {
        let given = |names: &'static [&str]| {
            arguments
                .iter()
                .filter(|argument| names.contains(&argument.option))
        };
        let home = Codex.folder(&context.user());
        let mut config = Config(read(&Path::new(MANAGED).join("config.toml")));
        if given(&["--ignore-user-config"]).next().is_none() {
            config.add(read(&home.join("config.toml")));
        }
        for profile in given(&["-p", "--profile"]).filter_map(Argument::text) {
            config.add(read(&home.join(format!("{profile}.config.toml"))));
        }
        // These options start Codex in another folder, which has its own files and its own trust.
        if given(&["-C", "--cd", "--worktree"]).next().is_none() && config.trusts(context.project) {
            let mut project = read(&context.project.join(".codex/config.toml"));
            project.retain(|key, _| key == "mcp_servers");
            config.add(project);
        }
        for text in given(&["-c", "--config"]).filter_map(Argument::text) {
            config.add(read_override(text).unwrap_or_default());
        }
        if given(&["--oss"]).next().is_some() {
            let named = given(&["--local-provider"]).find_map(Argument::text);
            let provider = named.or(config.text("oss_provider")).unwrap_or("ollama");
            config.0.insert("model_provider".into(), provider.into());
        }
        config
    }

    /// The URLs of the models and of the MCP servers.
    pub fn endpoints(&self, context: &LaunchContext) -> Vec<String> {
        let providers = self
            .entries("model_providers")
            .map(|(_, provider)| provider.get("base_url"));
        let servers = self.servers().map(|(_, server)| server.get("url"));
        let own = ["openai_base_url", "chatgpt_base_url"].map(|key| self.0.get(key));
        let urls = providers.chain(servers).chain(own);
        let urls = urls.filter_map(|url| url?.as_str().map(str::to_owned));
        urls.chain(self.local_provider(context)).collect()
    }

    /// Codex starts an MCP server with only a few variables, and without the proxy's it has no
    /// network. These are the `-c` values that pass them on.
    pub fn proxy_overrides(&self, context: &LaunchContext) -> Vec<String> {
        let names = context.env.iter().filter_map(|(name, _)| name.to_str());
        let proxies: Vec<Value> = names
            .filter(|name| name.to_ascii_lowercase().ends_with("_proxy"))
            .map(Value::from)
            .collect();
        // `-c` has no way to quote a key.
        let started = self.servers().filter(|(name, server)| {
            !proxies.is_empty() && server.get("command").is_some() && !name.contains(['.', '='])
        });
        let pass_on = |(name, server): (&String, &Value)| {
            let own = server.get("env_vars").and_then(Value::as_array);
            let all = own.into_iter().flatten().chain(&proxies).cloned().collect();
            format!("mcp_servers.{name}.env_vars={}", Value::Array(all))
        };
        started.map(pass_on).collect()
    }

    fn local_provider(&self, context: &LaunchContext) -> Option<String> {
        let chosen = self.text("model_provider")?;
        let (_, usual) = LOCAL_PROVIDERS.iter().find(|(name, _)| *name == chosen)?;
        let port = context
            .variable("CODEX_OSS_PORT")
            .and_then(|port| port.to_str());
        Some(format!("http://localhost:{}", port.unwrap_or(usual)))
    }

    fn trusts(&self, project: &Path) -> bool {
        self.entries("projects").any(|(path, entry)| {
            Path::new(path) == project && entry.get("trust_level") == Some(&"trusted".into())
        })
    }

    fn servers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.entries("mcp_servers")
            .filter(|(_, server)| server.get("enabled") != Some(&false.into()))
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.0
            .get(key)
            .and_then(Value::as_table)
            .into_iter()
            .flatten()
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    fn add(&mut self, layer: Table) {
        overlay(&mut self.0, layer);
    }
}

fn read(file: &Path) -> Table {
    files::text(file).parse().unwrap_or_default()
}

/// `a.b=value` as a table. As in Codex, a value that is not TOML is a string.
fn read_override(text: &str) -> Option<Table> {
    let (path, value) = text.split_once('=')?;
    let value = value.trim();
    let value = value
        .parse()
        .unwrap_or_else(|_| Value::from(value.trim_matches(['"', '\''])));
    // No key that is read here lies deeper.
    let keys: Vec<_> = path.trim().splitn(4, '.').collect();
    let nest = |value, key: &&str| Value::Table(Table::from_iter([((*key).to_owned(), value)]));
    keys.iter().rfold(value, nest).as_table().cloned()
}

fn overlay(lower: &mut Table, upper: Table) {
    for (key, value) in upper {
        match (lower.entry(key).or_insert(false.into()), value) {
            (Value::Table(lower), Value::Table(upper)) => overlay(lower, upper),
            (lower, upper) => *lower = upper,
        }
    }
}
