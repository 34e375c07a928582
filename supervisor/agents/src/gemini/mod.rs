//! Google's Gemini CLI.

mod keyring;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Endpoint;
use crate::hook::{TIMEOUT_SECONDS, Tool, mcp_name};
use crate::install::{HookFile, JsonHookFile};
use crate::json::each;
use crate::keyring::KeyringLogin;
use crate::{Agent, Error, Launch, LaunchContext, UserEnv, Variable, acp, files, variable};

const NAME: &str = "gemini";

pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        NAME
    }

    fn folder(&self, user: &UserEnv) -> PathBuf {
        user.folder("GEMINI_CLI_HOME", "").join(".gemini")
    }

    fn launch(&self, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
        let env = context.sandboxed.then(|| confined(context));
        Ok(Launch::unhooked(args, env.unwrap_or_default()))
    }

    fn endpoints(
        &self,
        variables: &[String],
        _: &[OsString],
        context: &LaunchContext,
    ) -> Vec<Endpoint> {
        let folder = self.folder(&context.user());
        let servers = &files::json(&folder.join("settings.json"))["mcpServers"];
        let servers = [each(servers, "/url"), each(servers, "/httpUrl")].concat();
        let mut urls = Vec::from_iter(servers.into_iter().map(Endpoint::server));
        let dotenv = files::text(&folder.join(".env"));
        for (name, value) in dotenv.lines().filter_map(|line| line.split_once('=')) {
            let name = name.trim().trim_start_matches("export ");
            if variables.iter().any(|variable| variable == name) {
                urls.push(Endpoint::model(
                    value.trim().trim_matches(['"', '\'']),
                    name,
                    Vec::new(),
                ));
            }
        }
        urls
    }

    fn has_login(&self, user: &UserEnv, moved: Option<&Path>) -> Option<bool> {
        let own = moved.map_or_else(|| self.folder(user), Path::to_owned);
        let signs = ["selectedType", "selectedAuthType"];
        Some(
            files::mentions(&own.join("settings.json"), &signs)
                || own.join(".env").exists()
                || user.home.join(".env").exists()
                || Path::new("/etc/gemini-cli").exists()
                || user.has_variable(&["GEMINI_API_KEY", "GOOGLE_"]),
        )
    }

    fn keyring_logins(
        &self,
        folder: &Path,
        owner: &UserEnv,
        _: &[OsString],
        context: &LaunchContext,
    ) -> Vec<KeyringLogin> {
        keyring::logins(folder, owner, context)
    }

    fn tool(&self, name: &str, input: &Value) -> Tool {
        match name {
            "run_shell_command" => Tool::Shell(Some("dir_path")),
            "read_file" => Tool::Read("file_path"),
            "read_many_files" => Tool::Read("include"),
            "glob" | "grep_search" | "list_directory" => Tool::Read("dir_path"),
            "replace" | "write_file" => Tool::Edit("file_path"),
            "web_fetch" if input["url"].is_string() => Tool::Fetch("url"),
            "web_fetch" => Tool::FetchAll("prompt"),
            "ask_user" | "complete_task" | "enter_plan_mode" | "exit_plan_mode"
            | "get_internal_docs" | "invoke_agent" | "update_topic" | "write_todos" => Tool::Inert,
            _ => Tool::Other,
        }
    }

    fn tool_name(&self, payload: &Value) -> Option<String> {
        mcp_name(&payload["mcp_context"]).or(payload["tool_name"].as_str().map(str::to_owned))
    }

    fn hook_file(&self) -> &'static dyn HookFile {
        &JsonHookFile {
            agent: NAME,
            events: &["BeforeTool", "BeforeAgent"],
            // Gemini CLI counts in milliseconds.
            timeout: TIMEOUT_SECONDS as u64 * 1000,
            allows_comments: true,
            turned_off: |all| {
                (all["hooksConfig"]["enabled"] == false).then_some("`hooksConfig.enabled` is false")
            },
        }
    }

    /// Gemini CLI takes no hook for one run. In its default mode it asks permission for each
    /// command and edit, which serves as well.
    fn acp_start(&self, context: &LaunchContext) -> Result<acp::Start, Error> {
        Ok(acp::Start {
            env: confined(context),
            hooked: true,
            meta: None,
            mode: Some("default"),
        })
    }

    fn has_hook_over_acp(&self) -> bool {
        false
    }
}

fn confined(context: &LaunchContext) -> Vec<Variable> {
    // The variable outranks both the `--sandbox` flag and the settings.
    let mut env = vec![variable("GEMINI_SANDBOX", "false")];
    // It would move the placeholders of an account into its encrypted file, and remove the real login.
    let encrypts = context.variable(keyring::ENCRYPT_VARIABLE);
    env.extend(encrypts.map(|_| variable(keyring::ENCRYPT_VARIABLE, "false")));
    env
}
