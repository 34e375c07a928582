//! An agent's call of a tool other than its shell.

use std::path::PathBuf;

use zapbox_base::paths::expand_home;

use crate::part::Part;
use crate::touch::{Access, Touch};
use crate::{Machine, Places, programs};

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

impl ToolCall {
    pub(crate) fn part(&self, places: &Places, machine: &dyn Machine) -> Part<'static> {
        let (access, paths) = match &self.kind {
            ToolKind::Read(paths) => (Access::Read, paths.as_slice()),
            ToolKind::Edit(paths) => (Access::Write, paths.as_slice()),
            _ => (Access::Read, &[][..]),
        };
        // No shell stands between the model and a tool, so agents expand `~` themselves.
        let touch = |path: &PathBuf| Touch::new(access, expand_home(path, &places.home));
        let touches: Vec<Touch> = paths.iter().map(touch).collect();
        let mut part = Part::touching(&touches, &self.cwd, machine);
        if let ToolKind::Fetch(url) = &self.kind {
            part.signs.extend(programs::hidden_host([url]));
        }
        part
    }
}
