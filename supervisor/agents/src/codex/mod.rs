//! OpenAI's Codex.

mod config;
mod hooks;
mod install;
mod keyring;
mod launch;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Endpoint;
use crate::hook::{Action, Call, Tool, pre_tool_use_reply};
use crate::install::HookFile;
use crate::keyring::KeyringLogin;
use crate::{Agent, Error, Launch, LaunchContext, UserEnv, acp, arguments, files};

const NAME: &str = "codex";
const PROGRAM_VARIABLE: &str = "CODEX_PATH";
/// Where an administrator's settings are.
const MANAGED: &str = "/etc/codex";

/// The options whose value must not be mistaken for a subcommand, and those read here.
#[rustfmt::skip]
const VALUED: &[&str] = &[
    "-a", "--ask-for-approval", "-c", "--config", "-C", "--cd", "-i", "--image", "-m", "--model",
    "-p", "--profile", "-s", "--sandbox", "--add-dir", "--disable", "--enable", "--env",
    "--local-provider", "--remote", "--remote-auth-token-env",
];

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn folder(&self, user: &UserEnv) -> PathBuf {
        user.folder("CODEX_HOME", ".codex")
    }

    fn launch(&self, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
        launch::in_terminal(args, context)
    }

    fn endpoints(&self, _: &[String], args: &[OsString], context: &LaunchContext) -> Vec<Endpoint> {
        config::Config::load(&arguments::split(args, VALUED), context).endpoints(context)
    }

    fn is_own_part(&self, program: &Path) -> bool {
        program.ends_with("codex-code-mode-host")
    }

    /// Its adapter takes no key from the environment unless a provider's settings name it.
    fn has_login(&self, user: &UserEnv, moved: Option<&Path>) -> Option<bool> {
        let own = moved.map_or_else(|| self.folder(user), Path::to_owned);
        let signs = ["model_provider", "cli_auth_credentials_store"];
        Some(
            own.join("auth.json").exists()
                || files::mentions(&own.join("config.toml"), &signs)
                || Path::new(MANAGED).exists()
                || user.has_variable(&["CODEX_ACCESS_TOKEN", "CODEX_CONFIG"])
                || user.has_variable(&["DEFAULT_AUTH_REQUEST", "MODEL_PROVIDER"]),
        )
    }

    fn keyring_logins(
        &self,
        folder: &Path,
        owner: &UserEnv,
        args: &[OsString],
        context: &LaunchContext,
    ) -> Vec<KeyringLogin> {
        let config = config::Config::load(&arguments::split(args, VALUED), context);
        Vec::from_iter(keyring::login(folder, owner, &config, context))
    }

    fn key_command(&self, args: &[OsString], context: &LaunchContext) -> Option<&'static str> {
        let config = config::Config::load(&arguments::split(args, VALUED), context);
        (config.provider()["auth"].is_object()).then_some("its provider's `auth`")
    }

    fn tool(&self, name: &str, _: &Value) -> Tool {
        match name {
            "Bash" => Tool::ShellOrPatch,
            "apply_patch" => Tool::Patch("command"),
            "view_image" => Tool::Read("path"),
            "close_agent" | "request_user_input" | "resume_agent" | "send_input"
            | "spawn_agent" | "tool_search" | "update_plan" | "wait" | "wait_agent" => Tool::Inert,
            _ => Tool::Other,
        }
    }

    /// There is no `ask_reply`, because Codex runs the tool when it is told to ask.
    fn deny_reply(&self, reason: &str) -> Value {
        pre_tool_use_reply("deny", reason)
    }

    fn may_have_asked(&self, call: &Call) -> bool {
        let folders = call.cwd.ancestors().map(|folder| folder.join(".codex"));
        let folders = folders.chain([call.agent_folder.clone(), MANAGED.into()]);
        let mut rules = folders.flat_map(|folder| files::list(folder.join("rules")));
        let is_script = |action: &Action| matches!(action, Action::Script(_));
        call.actions.iter().any(is_script)
            && rules.any(|file| files::mentions(&file, &["\"prompt\"", "'prompt'"]))
    }

    fn hook_file(&self) -> &'static dyn HookFile {
        &install::ConfigFile
    }

    fn acp_start(&self, context: &LaunchContext) -> Result<acp::Start, Error> {
        launch::behind_adapter(context)
    }

    fn acp_program_variable(&self) -> Option<&'static str> {
        Some(PROGRAM_VARIABLE)
    }
}
