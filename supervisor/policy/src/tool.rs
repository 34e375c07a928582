//! An agent's call of a tool other than its shell.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// The agent's own name for the tool.
    pub name: String,
    pub kind: ToolKind,
    /// Absolute. Relative paths start here.
    pub cwd: PathBuf,
}

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Read(Vec<PathBuf>),
    Edit(Vec<PathBuf>),
    /// With the URL.
    Fetch(String),
    /// Plans, to-do lists, polling: no effect.
    Inert,
    Other,
}
