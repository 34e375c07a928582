//! What each agent's tools do, and which of their arguments says to what.

use super::Agent;

pub enum Tool {
    /// Runs `command`, in the folder that this argument names if it is given.
    Shell(Option<&'static str>),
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

#[rustfmt::skip]
pub fn describe(agent: Agent, name: &str) -> Tool {
    use Agent::{Claude, Codex, Gemini, Opencode};
    match (agent, name) {
        (Claude | Codex, "Bash") => Tool::Shell(None),

        (Claude, "Read") => Tool::Read("file_path"),
        (Claude, "Glob" | "Grep") => Tool::Read("path"),
        (Claude, "Edit" | "MultiEdit" | "Write") => Tool::Edit("file_path"),
        (Claude, "NotebookEdit") => Tool::Edit("notebook_path"),
        (Claude, "WebFetch") => Tool::Fetch("url"),
        (Claude, "Agent" | "AskUserQuestion" | "EnterPlanMode" | "ExitPlanMode" | "ProposeGoal"
            | "Task" | "TaskCreate" | "TaskGet" | "TaskList" | "TaskOutput" | "TaskStop"
            | "TaskUpdate" | "TodoWrite" | "ToolSearch") => Tool::Inert,

        (Codex, "apply_patch") => Tool::Patch("command"),
        (Codex, "view_image") => Tool::Read("path"),
        (Codex, "close_agent" | "request_user_input" | "resume_agent" | "send_input"
            | "spawn_agent" | "tool_search" | "update_plan" | "wait" | "wait_agent") => Tool::Inert,

        (Gemini, "run_shell_command") => Tool::Shell(Some("dir_path")),
        (Gemini, "read_file") => Tool::Read("file_path"),
        (Gemini, "read_many_files") => Tool::Read("include"),
        (Gemini, "glob" | "grep_search" | "list_directory") => Tool::Read("dir_path"),
        (Gemini, "replace" | "write_file") => Tool::Edit("file_path"),
        (Gemini, "web_fetch") => Tool::FetchAll("prompt"),
        (Gemini, "ask_user" | "complete_task" | "enter_plan_mode" | "exit_plan_mode"
            | "get_internal_docs" | "invoke_agent" | "update_topic" | "write_todos") => Tool::Inert,

        (Opencode, "bash") => Tool::Shell(Some("workdir")),
        (Opencode, "read") => Tool::Read("filePath"),
        (Opencode, "glob" | "grep" | "list") => Tool::Read("path"),
        (Opencode, "edit" | "multiedit" | "write") => Tool::Edit("filePath"),
        (Opencode, "apply_patch" | "patch") => Tool::Patch("patchText"),
        (Opencode, "webfetch") => Tool::Fetch("url"),
        (Opencode, "plan_enter" | "plan_exit" | "question" | "task" | "todoread"
            | "todowrite") => Tool::Inert,

        _ => Tool::Other,
    }
}
