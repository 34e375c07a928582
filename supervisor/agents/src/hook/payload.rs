//! Reads what an agent sends its hook.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;
use zapbox_base::paths::expand_home;
use zapbox_policy::ToolKind;

use super::patch;
use crate::{Agent, Error, UserEnv};

/// A payload holds the whole of a file that is to be written.
const LONGEST_PAYLOAD: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The agent is about to call a tool.
    BeforeTool,
    /// The agent is about to ask the user whether it may.
    PermissionRequest,
}

/// What one of an agent's tools does, and which of its arguments says to what.
pub enum Tool {
    /// Runs `command`, in the folder that this argument names if it is given.
    Shell(Option<&'static str>),
    /// Runs `command`, unless all of it is one patch, which the agent applies itself.
    ShellOrPatch,
    /// Reads the path or paths in this argument; without it, the current folder.
    Read(&'static str),
    /// Changes the file in this argument.
    Edit(&'static str),
    /// Applies the patch in this argument.
    Patch(&'static str),
    /// Fetches the URL in this argument.
    Fetch(&'static str),
    /// Fetches every URL in the text of this argument.
    FetchAll(&'static str),
    /// Plans, asks the user, or starts a subagent whose own calls reach the hook.
    Inert,
    Other,
}

pub enum Action {
    Script(String),
    Tool(ToolKind),
}

/// One tool call.
pub struct Call {
    pub agent: &'static dyn Agent,
    pub event: Event,
    pub tool: String,
    /// The arguments, as the model gave them.
    pub input: Value,
    pub cwd: PathBuf,
    /// Where the agent was started, as far as it says. This decides the project.
    pub start: PathBuf,
    /// What it does. Never empty.
    pub actions: Vec<Action>,
    /// The folder of the user's settings for this agent.
    pub(crate) agent_folder: PathBuf,
    home: PathBuf,
    planning: bool,
}

impl Call {
    pub fn read(agent: &'static dyn Agent, from: impl Read, user: &UserEnv) -> Result<Call, Error> {
        Call::from_payload(agent, json_from(from)?, user)
    }

    pub(crate) fn from_payload(
        agent: &'static dyn Agent,
        mut payload: Value,
        user: &UserEnv,
    ) -> Result<Call, Error> {
        let event = match text(&payload, "hook_event_name")? {
            "PreToolUse" | "BeforeTool" => Event::BeforeTool,
            "PermissionRequest" => Event::PermissionRequest,
            _ => return Err(malformed("it is not about a tool call")),
        };
        let cwd = PathBuf::from(text(&payload, "cwd")?);
        let mut call = Call {
            agent,
            event,
            tool: agent
                .tool_name(&payload)
                .ok_or_else(|| missing("tool_name"))?,
            start: agent.start_folder(user).unwrap_or_else(|| cwd.clone()),
            cwd,
            agent_folder: agent.folder(user),
            home: user.home.to_owned(),
            planning: payload["permission_mode"] == "plan",
            input: payload["tool_input"].take(),
            actions: Vec::new(),
        };
        if !call.cwd.is_absolute() {
            return Err(malformed("`cwd` is not an absolute path"));
        }
        let tool = agent.tool(&call.tool, &call.input);
        if let Tool::Shell(Some(key)) = tool
            && !call.input[key].is_null()
        {
            call.cwd = call.path(text(&call.input, key)?);
        }
        call.actions = call.actions_of(&tool)?;
        Ok(call)
    }

    /// Whether a permission request is the agent's conversation with its user, such as the
    /// approval of a plan, and so not zapbox's to answer.
    pub fn is_for_the_user(&self) -> bool {
        matches!(self.actions[..], [Action::Tool(ToolKind::Inert)])
            || (self.planning && self.is_confined())
    }

    /// Whether the sandbox and the gate see all that this call does.
    pub(super) fn is_confined(&self) -> bool {
        self.actions.iter().all(|action| {
            matches!(
                action,
                Action::Script(_) | Action::Tool(ToolKind::Read(_) | ToolKind::Edit(_))
            )
        })
    }

    fn actions_of(&self, tool: &Tool) -> Result<Vec<Action>, Error> {
        let argument = |key| text(&self.input, key);
        let kind = match *tool {
            Tool::Shell(_) | Tool::ShellOrPatch => {
                return Ok(self.script(tool, argument("command")?));
            }
            Tool::FetchAll(key) => return Ok(fetches(argument(key)?)),
            Tool::Read(key) => ToolKind::Read(self.paths(key)?),
            Tool::Edit(key) => ToolKind::Edit(vec![self.path(argument(key)?)]),
            Tool::Patch(key) => self
                .patched("", argument(key)?)
                .ok_or_else(|| malformed("the patch names no file"))?,
            Tool::Fetch(key) => ToolKind::Fetch(argument(key)?.to_owned()),
            Tool::Inert => ToolKind::Inert,
            Tool::Other => ToolKind::Other,
        };
        Ok(vec![Action::Tool(kind)])
    }

    fn script(&self, tool: &Tool, script: &str) -> Vec<Action> {
        let edit = patch::folder_of_script(script).and_then(|folder| self.patched(folder, script));
        // One action, so one question.
        let is_only_edit =
            edit.is_some() && matches!(tool, Tool::ShellOrPatch) && patch::is_all_of(script);
        let script = (!is_only_edit).then(|| Action::Script(script.to_owned()));
        edit.map(Action::Tool).into_iter().chain(script).collect()
    }

    fn patched(&self, folder: &str, patch: &str) -> Option<ToolKind> {
        let folder = self.cwd.join(folder);
        let paths: Vec<_> = patch::paths(patch).map(|path| folder.join(path)).collect();
        (!paths.is_empty()).then_some(ToolKind::Edit(paths))
    }

    fn paths(&self, key: &str) -> Result<Vec<PathBuf>, Error> {
        let path = |value: &Value| match value {
            Value::Null => Ok(self.cwd.clone()),
            Value::String(path) => Ok(self.path(path)),
            _ => Err(malformed(format!("`{key}` is not a path"))),
        };
        match &self.input[key] {
            Value::Array(values) => values.iter().map(path).collect(),
            value => Ok(vec![path(value)?]),
        }
    }

    /// Agents read a leading `~` as the home folder.
    fn path(&self, given: &str) -> PathBuf {
        self.cwd.join(expand_home(given.as_ref(), &self.home))
    }
}

/// The prompt in what an agent sends when a turn begins.
pub fn read_prompt(from: impl Read) -> Result<String, Error> {
    Ok(text(&json_from(from)?, "prompt")?.to_owned())
}

fn json_from(from: impl Read) -> Result<Value, Error> {
    let mut bytes = Vec::new();
    from.take(LONGEST_PAYLOAD + 1)
        .read_to_end(&mut bytes)
        .map_err(malformed)?;
    if bytes.len() as u64 > LONGEST_PAYLOAD {
        return Err(malformed("it is larger than 32 MiB"));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(bytes).map_err(malformed)
}

/// The one name of an MCP tool that is given in parts, so that one rule fits every agent.
pub fn mcp_name(parts: &Value) -> Option<String> {
    let (server, tool) = (parts["server_name"].as_str()?, parts["tool_name"].as_str()?);
    Some(format!("mcp__{server}__{tool}"))
}

fn fetches(prompt: &str) -> Vec<Action> {
    let urls = prompt.split_whitespace().filter(|it| it.contains("://"));
    let mut kinds = Vec::from_iter(urls.map(|url| ToolKind::Fetch(url.to_owned())));
    if kinds.is_empty() {
        kinds.push(ToolKind::Other);
    }
    kinds.into_iter().map(Action::Tool).collect()
}

fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str, Error> {
    object[key].as_str().ok_or_else(|| missing(key))
}

fn missing(key: &str) -> Error {
    malformed(format!("`{key}` is missing, or is not text"))
}

fn malformed(problem: impl ToString) -> Error {
    Error::Payload(problem.to_string())
}
