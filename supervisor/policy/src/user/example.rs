//! The plainest actions that a rule covers, by which to see whether another rule overrides it.

use std::path::PathBuf;

use super::{Pattern, UserRule};
use crate::glob::Glob;
use crate::{Places, ToolCall, ToolKind};

pub enum Example {
    Line(String),
    Call(ToolCall),
}

impl UserRule {
    pub fn examples(&self, places: &Places) -> Vec<Example> {
        let call = |name: &str, kind| {
            let (name, cwd) = (name.to_owned(), places.project.clone());
            vec![Example::Call(ToolCall { name, kind, cwd })]
        };
        let path = |glob: &Glob| {
            let rule = glob.as_rule(String::new(), places);
            let mut path: PathBuf = rule.start.unwrap_or_else(|| places.project.clone());
            let names = rule.names.iter().filter(|name| *name != "**");
            path.extend(names.map(|name| name.replace(['*', '?'], "x")));
            vec![path]
        };
        match &self.pattern {
            Pattern::Command(command) | Pattern::Name(command) => {
                command.examples().into_iter().map(Example::Line).collect()
            }
            Pattern::Tool(name) => call(name, ToolKind::Other),
            Pattern::Change(glob) => call("Edit", ToolKind::Edit(path(glob))),
            Pattern::Read(glob) => call("Read", ToolKind::Read(path(glob))),
            Pattern::Domain(host) => call("WebFetch", ToolKind::Fetch(format!("https://{host}/"))),
        }
    }
}
