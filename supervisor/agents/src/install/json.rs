//! The hook in an agent's `settings.json`. Comments and layout are kept.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

use super::{HookFile, Problem};
use crate::hook::command;
use crate::json::items;

pub struct JsonHookFile {
    pub agent: &'static str,
    /// The event before a tool and, for an agent that takes no hook for one run, the one before a turn.
    pub events: &'static [&'static str],
    /// The hook's time limit, in the agent's unit.
    pub timeout: u64,
    pub allows_comments: bool,
    /// Names the setting that turns all hooks off, if it does.
    pub turned_off: fn(&Value) -> Option<&'static str>,
}

impl HookFile for JsonHookFile {
    fn name(&self) -> &'static str {
        "settings.json"
    }

    fn add(&self, text: &str, _file: &Path, zapbox: &Path) -> Result<String, Problem> {
        let commands = [
            command::installed(self.agent, zapbox)?,
            command::turn(zapbox)?,
        ];
        let mut hooks = self.events.iter().zip(&commands);
        hooks.try_fold(text.to_owned(), |text, (event, command)| {
            self.add_at(&text, event, command)
        })
    }

    fn remove(&self, text: &str, _file: &Path) -> Result<String, Problem> {
        (self.events.iter()).try_fold(text.to_owned(), |text, event| self.remove_at(&text, event))
    }
}

impl JsonHookFile {
    fn add_at(&self, text: &str, event: &str, command: &str) -> Result<String, Problem> {
        let settings = self.parse(text)?.to_serde_value().unwrap_or_default();
        if let Some(cause) = (self.turned_off)(&settings) {
            return Err(format!("{cause}, so the hook would never run").into());
        }
        if items(&settings["hooks"][event]).any(|group| group["hooks"][0]["command"] == command) {
            return Ok(text.to_owned());
        }

        let root = self.parse(&self.remove_at(text, event)?)?;
        let groups = root
            .object_value_or_create()
            .ok_or("it is not a JSON object")?
            .object_value_or_create("hooks")
            .ok_or("`hooks` is not an object")?
            .array_value_or_create(event)
            .ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
        let timeout = self.timeout;
        groups.append(json!({
            "matcher": "*",
            "hooks": [{"type": "command", "command": command, "timeout": timeout}]
        }));
        Ok(root.to_string())
    }

    fn remove_at(&self, text: &str, event: &str) -> Result<String, Problem> {
        let root = self.parse(text)?;
        let settings = root.object_value();
        let events = settings.as_ref().and_then(|all| all.object_value("hooks"));
        let groups = events.as_ref().and_then(|all| all.array_value(event));
        let (Some(settings), Some(events), Some(groups)) = (settings, events, groups) else {
            return Ok(text.to_owned());
        };
        let is_ours = |hook: &CstObject| {
            let hook = hook.to_serde_value().unwrap_or_default();
            command::is_installed(self.agent, hook["command"].as_str().unwrap_or_default())
        };
        for group in objects(&groups) {
            let hooks = group.array_value("hooks");
            for hook in hooks.iter().flat_map(objects).filter(is_ours) {
                hook.remove();
                if hooks.as_ref().is_some_and(|it| it.elements().is_empty()) {
                    group.clone().remove();
                }
            }
        }
        if root.to_string() != text && groups.elements().is_empty() {
            events.get(event).into_iter().for_each(|list| list.remove());
            if events.properties().is_empty() {
                settings.get("hooks").into_iter().for_each(|it| it.remove());
            }
        }
        Ok(root.to_string())
    }

    /// As strict as the agent, which would ignore the hook along with a file that it cannot read.
    fn parse(&self, text: &str) -> Result<CstRootNode, Problem> {
        let options = ParseOptions {
            allow_comments: self.allows_comments,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_extended_string_escapes: false,
            allow_non_finite_numbers: false,
            allow_unary_plus_numbers: false,
        };
        Ok(CstRootNode::parse(text, &options)?)
    }
}

fn objects(list: &CstArray) -> impl Iterator<Item = CstObject> {
    list.elements().into_iter().filter_map(|e| e.as_object())
}
