//! Anthropic's Claude Code.

mod ask_rules;
mod endpoints;
mod keychain;
mod launch;
mod settings;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zapbox_policy::ToolCall;

use crate::Endpoint;
use crate::acp::{self, Permission};
use crate::hook::{Action, Call, Silence, TIMEOUT_SECONDS, Tool, pre_tool_use_reply};
use crate::install::{HookFile, JsonHookFile};
use crate::keyring::KeyringLogin;
use crate::{Agent, Error, Launch, LaunchContext, UserEnv, arguments, files};

const NAME: &str = "claude";
const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const PROGRAM_VARIABLE: &str = "CLAUDE_CODE_EXECUTABLE";
/// Where an administrator's settings are.
const MANAGED: &str = "/etc/claude-code";

/// The options read here, and those whose value is free text that may look like an option.
#[rustfmt::skip]
const VALUED: &[&str] = &[
    "--settings", "--permission-mode", "--append-system-prompt", "--system-prompt", "-n", "--name",
    "--mcp-config",
];

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &'static str {
        NAME
    }

    fn folder(&self, user: &UserEnv) -> PathBuf {
        user.folder(FOLDER_VARIABLE, ".claude")
    }

    fn launch(&self, args: &[OsString], context: &LaunchContext) -> Result<Launch, Error> {
        launch::in_terminal(args, context)
    }

    fn endpoints(
        &self,
        variables: &[String],
        args: &[OsString],
        context: &LaunchContext,
    ) -> Vec<Endpoint> {
        endpoints::endpoints(variables, args, context)
    }

    fn keeps_shell_for_commands(&self) -> bool {
        true
    }

    fn has_login(&self, user: &UserEnv, moved: Option<&Path>) -> Option<bool> {
        let own = moved.map_or_else(|| self.folder(user), Path::to_owned);
        let signs = &["apiKeyHelper", "\"env\"", "oauthAccount", "primaryApiKey"];
        let state = moved.unwrap_or(user.home).join(".claude.json");
        let settings = [own.join("settings.json"), own.join(".claude.json"), state];
        Some(
            own.join(".credentials.json").exists()
                || settings.iter().any(|file| files::mentions(file, signs))
                || user.home.join(".config/anthropic").exists()
                || Path::new(MANAGED).exists()
                || user.has_variable(&["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_"]),
        )
    }

    fn keyring_logins(
        &self,
        folder: &Path,
        owner: &UserEnv,
        args: &[OsString],
        context: &LaunchContext,
    ) -> Vec<KeyringLogin> {
        let others = [
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "CLAUDE_CODE_USE_",
        ];
        let has_other = || {
            context.user().has_variable(&others)
                || files::mentions(&folder.join("settings.json"), &others)
                || folder.join(".credentials.json").exists()
                || self.key_command(args, context).is_some()
        };
        // The tests have a stand-in for it.
        let has_keychain = cfg!(target_os = "macos") || owner.has_variable(&["ZAPBOX_KEYCHAIN"]);
        match has_keychain && !has_other() {
            true => keychain::logins(folder, owner),
            false => Vec::new(),
        }
    }

    fn key_command(&self, args: &[OsString], context: &LaunchContext) -> Option<&'static str> {
        const SETTING: &str = "apiKeyHelper";
        let layers = endpoints::owners_settings(&arguments::split(args, VALUED), context);
        (layers.iter().any(|it| it[SETTING].is_string())).then_some(SETTING)
    }

    #[rustfmt::skip]
    fn tool(&self, name: &str, input: &Value) -> Tool {
        match name {
            "Bash" => Tool::Shell(None),
            // It watches either a command or a WebSocket.
            "Monitor" if input["command"].is_string() => Tool::Shell(None),
            "Read" => Tool::Read("file_path"),
            "Glob" | "Grep" => Tool::Read("path"),
            "Edit" | "MultiEdit" | "Write" => Tool::Edit("file_path"),
            "NotebookEdit" => Tool::Edit("notebook_path"),
            "WebFetch" => Tool::Fetch("url"),
            "Agent" | "AskUserQuestion" | "EnterPlanMode" | "ExitPlanMode" | "ProposeGoal"
            | "Task" | "TaskCreate" | "TaskGet" | "TaskList" | "TaskOutput" | "TaskStop"
            | "TaskUpdate" | "TodoWrite" | "ToolSearch" => Tool::Inert,
            _ => Tool::Other,
        }
    }

    fn start_folder(&self, user: &UserEnv) -> Option<PathBuf> {
        user.variable("CLAUDE_PROJECT_DIR").map(PathBuf::from)
    }

    fn deny_reply(&self, reason: &str) -> Value {
        pre_tool_use_reply("deny", reason)
    }

    fn ask_reply(&self, reason: &str) -> Option<Value> {
        Some(pre_tool_use_reply("ask", reason))
    }

    fn may_have_asked(&self, call: &Call) -> bool {
        ask_rules::may_have_asked(call)
    }

    fn hook_file(&self) -> &'static dyn HookFile {
        &JsonHookFile {
            agent: NAME,
            events: &["PreToolUse"],
            timeout: TIMEOUT_SECONDS as u64,
            allows_comments: false,
            turned_off: |all| {
                (all["disableAllHooks"] == true).then_some("`disableAllHooks` is set")
            },
        }
    }

    fn acp_start(&self, context: &LaunchContext) -> Result<acp::Start, Error> {
        launch::behind_adapter(context)
    }

    fn acp_program_variable(&self) -> Option<&'static str> {
        Some(PROGRAM_VARIABLE)
    }

    /// The adapter passes on the very name and arguments that the hook saw.
    fn acp_permission(&self, tool_call: &Value, cwd: &Path, user: &UserEnv) -> Option<Permission> {
        let payload = json!({
            "hook_event_name": "PermissionRequest",
            "cwd": cwd.to_str()?,
            "tool_name": acp::given_name(tool_call)?,
            "tool_input": tool_call["rawInput"],
        });
        let mut call = Call::from_payload(&Claude, payload, user).ok()?;
        if Silence::Confined.covers(&call) {
            return Some(Permission::Covered);
        }
        let (name, input, cwd) = (call.tool, call.input, call.cwd);
        Some(match call.actions.pop()? {
            Action::Script(text) => Permission::Script { text, cwd },
            Action::Tool(kind) => Permission::Tool {
                call: ToolCall { name, kind, cwd },
                input,
            },
        })
    }
}
