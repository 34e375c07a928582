//! opencode.

mod plugin;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Endpoint;
use crate::hook::{Tool, command};
use crate::install::HookFile;
use crate::json::{each, entries, items};
use crate::{Agent, Error, Launch, LaunchContext, UserEnv, acp, files, timeout, variable};

const NAME: &str = "opencode";
/// Settings that opencode lays over those in its files.
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const TIMEOUT: &str = "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS";
const DEFAULT_TIMEOUT_MS: u64 = 120_000;
/// All that the input of a request about a folder holds.
const FOLDER_KEYS: &str = "parentDir filepath directories patterns command description";

pub struct Opencode;

impl Agent for Opencode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn folder(&self, user: &UserEnv) -> PathBuf {
        user.folder("XDG_CONFIG_HOME", ".config").join(NAME)
    }

    fn launch(&self, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
        let mut env = vec![timeout::lengthened(TIMEOUT, DEFAULT_TIMEOUT_MS, context)];
        if context.sandboxed {
            // If the user's settings have no room for a plugin, opencode names the mistake itself.
            let config = config_with_plugin(context, &plugin::for_turns(context.zapbox)?)?;
            env.extend(config.map(|config| variable(CONFIG, config.to_string())));
        }
        Ok(Launch::unhooked(args, env))
    }

    fn endpoints(&self, _: &[String], _: &[OsString], context: &LaunchContext) -> Vec<Endpoint> {
        let folder = self.folder(&context.user());
        let own = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
        let named = (context.variable("OPENCODE_CONFIG")).map(|file| context.cwd.join(file));
        let layers = own.iter().chain(&named).map(|file| files::json(file));
        let mut urls = Vec::new();
        for layer in layers.chain([inline_config(context)]) {
            for (name, provider) in entries(&layer["provider"]) {
                let options = &provider["options"];
                let variable = options["apiKey"]
                    .as_str()
                    .and_then(|it| it.strip_prefix("{env:")?.strip_suffix('}'));
                let variables = items(&provider["env"])
                    .filter_map(Value::as_str)
                    .chain(variable);
                let fields = [
                    format!("{name}.key"),
                    format!("provider.{name}.options.apiKey"),
                ];
                let keys = variables.map(str::to_owned).chain(fields).collect();
                urls.extend(
                    options["baseURL"]
                        .as_str()
                        .map(|url| Endpoint::model(url, name, keys)),
                );
            }
            urls.extend(
                each(&layer["mcp"], "/url")
                    .into_iter()
                    .map(Endpoint::server),
            );
        }
        urls
    }

    /// Some of its models need no login.
    fn has_login(&self, _: &UserEnv, _: Option<&Path>) -> Option<bool> {
        None
    }

    fn tool(&self, name: &str, _: &Value) -> Tool {
        match name {
            "bash" => Tool::Shell(Some("workdir")),
            "read" => Tool::Read("filePath"),
            "glob" | "grep" | "list" => Tool::Read("path"),
            "edit" | "multiedit" | "write" => Tool::Edit("filePath"),
            "apply_patch" | "patch" => Tool::Patch("patchText"),
            "webfetch" => Tool::Fetch("url"),
            "plan_enter" | "plan_exit" | "question" | "task" | "todoread" | "todowrite" => {
                Tool::Inert
            }
            _ => Tool::Other,
        }
    }

    fn hook_file(&self) -> &'static dyn HookFile {
        &plugin::PluginFile
    }

    fn acp_start(&self, context: &LaunchContext) -> Result<acp::Start, Error> {
        let Some(mut config) = config_with_plugin(context, &plugin::injected(context.zapbox)?)?
        else {
            return Err(Error::Launch(format!(
                "{CONFIG} must be a JSON object, with a list as its `plugin`; correct or unset it"
            )));
        };
        if config["experimental"].is_null() || config["experimental"].is_object() {
            // Otherwise a refused permission ends the turn without a word.
            config["experimental"]["continue_loop_on_deny"] = true.into();
        }
        let env = vec![
            variable(CONFIG, config.to_string()),
            timeout::lengthened(TIMEOUT, DEFAULT_TIMEOUT_MS, context),
            command::injected_mark(NAME),
        ];
        Ok(acp::Start {
            env,
            hooked: true,
            ..acp::Start::default()
        })
    }

    /// By default opencode asks about any folder outside the project. The boundary answers that.
    ///
    /// The request does not name its cause, and a tool's arguments can take any shape. So the input
    /// must hold nothing else, and opencode itself must have put the folder in `locations`.
    fn acp_permission(&self, tool_call: &Value, _: &Path, _: &UserEnv) -> Option<acp::Permission> {
        let input = &tool_call["rawInput"];
        let folder = input["parentDir"]
            .as_str()
            .or(input["directories"][0].as_str())?;
        let is_about_folder = tool_call["kind"] == "other"
            && entries(input).all(|(key, _)| FOLDER_KEYS.split(' ').any(|it| it == key))
            && items(&tool_call["locations"]).any(|it| it["path"] == folder);
        is_about_folder.then_some(acp::Permission::Covered)
    }
}

fn inline_config(context: &LaunchContext) -> Value {
    let given = context.variable(CONFIG).filter(|text| !text.is_empty());
    given.map_or(json!({}), |text| files::parse_json(&text.to_string_lossy()))
}

/// The user's value of [`CONFIG`] with one more plugin, or `None` if it has no room for one.
fn config_with_plugin(context: &LaunchContext, plugin: &str) -> Result<Option<Value>, Error> {
    let mut config = inline_config(context);
    let plugins = config
        .as_object_mut()
        .and_then(|config| config.entry("plugin").or_insert(json!([])).as_array_mut());
    let Some(plugins) = plugins else {
        return Ok(None);
    };
    plugins.push(command::path_text(&context.save("zapbox.mjs", plugin)?)?.into());
    Ok(Some(config))
}
