//! The hook in Codex's `config.toml`, with the hash without which Codex would skip it.

use std::mem;
use std::path::Path;

use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use super::NAME;
use super::hooks::{EVERY_TOOL, PRE_TOOL_USE};
use crate::hook::TIMEOUT_SECONDS;
use crate::hook::command::{self, path_text};
use crate::install::{HookFile, Problem};

pub struct ConfigFile;

impl HookFile for ConfigFile {
    fn name(&self) -> &'static str {
        "config.toml"
    }

    fn add(&self, text: &str, file: &Path, zapbox: &Path) -> Result<String, Problem> {
        let command = &*command::installed(NAME, zapbox)?;
        let mut config: DocumentMut = text.parse()?;
        let switch = config.get("features").and_then(|all| all.get("hooks"));
        if switch.and_then(Item::as_bool) == Some(false) {
            return Err("`features.hooks` is false, so the hook would never run".into());
        }
        let hooks = table(&mut config, "hooks")?;
        let groups = groups(hooks)?;
        let mut hook = InlineTable::from_iter([("type", "command"), ("command", command)]);
        hook.insert("timeout", i64::from(TIMEOUT_SECONDS).into());
        let found = groups.iter().position(is_ours);
        let index = found.unwrap_or(groups.len());
        if found.is_none() {
            groups.push(Table::new());
        }
        let group = groups.get_mut(index).ok_or("the hook was not added")?;
        group["matcher"] = value(EVERY_TOOL);
        group["hooks"] = value(Array::from_iter([hook]));

        let position = PRE_TOOL_USE.position(path_text(file)?, index);
        let trust = table(table(hooks, "state")?, &position)?;
        trust["enabled"] = value(true);
        trust["trusted_hash"] = value(PRE_TOOL_USE.trust_hash(command));
        Ok(config.to_string())
    }

    fn remove(&self, text: &str, file: &Path) -> Result<String, Problem> {
        let mut config: DocumentMut = text.parse()?;
        let hooks = table(&mut config, "hooks")?;
        let groups = groups(hooks)?;
        let Some(index) = groups.iter().position(is_ours) else {
            return Ok(text.to_owned());
        };
        groups.remove(index);
        let remaining = groups.len();

        // Trust is kept by position, so that of each later hook moves up with it.
        let state = table(hooks, "state")?;
        let file = path_text(file)?;
        state.remove(&PRE_TOOL_USE.position(file, index));
        for group in index..remaining {
            let [new, old] = [group, group + 1].map(|group| PRE_TOOL_USE.group(file, group));
            let keys: Vec<_> = state.iter().map(|(key, _)| key.to_owned()).collect();
            for hook in keys.iter().filter_map(|key| key.strip_prefix(&old)) {
                let trust = state.remove(&format!("{old}{hook}")).unwrap_or_default();
                state.insert(&format!("{new}{hook}"), trust);
            }
        }
        Ok(config.to_string())
    }
}

fn is_ours(group: &Table) -> bool {
    let hooks = group.get("hooks");
    let command = hooks.and_then(|hooks| hooks.get(0)?.get("command")?.as_str());
    command.is_some_and(|command| command::is_installed(NAME, command))
        && hooks.and_then(|hooks| hooks.get(1)).is_none()
}

/// The table at `key`, however it is written. One made here is not printed while it is empty.
fn table<'a>(parent: &'a mut Table, key: &str) -> Result<&'a mut Table, Problem> {
    let mut unseen = Table::new();
    unseen.set_implicit(true);
    let item = parent.entry(key).or_insert(unseen.into());
    *item = mem::take(item)
        .into_table()
        .map_or_else(|other| other, Item::Table);
    item.as_table_mut()
        .ok_or_else(|| format!("`{key}` is not a table").into())
}

fn groups(hooks: &mut Table) -> Result<&mut ArrayOfTables, Problem> {
    let item = &mut hooks[PRE_TOOL_USE.0];
    if item.is_none() || item.as_array().is_some_and(Array::is_empty) {
        *item = ArrayOfTables::new().into();
    }
    *item = mem::take(item)
        .into_array_of_tables()
        .map_or_else(|other| other, Item::ArrayOfTables);
    item.as_array_of_tables_mut()
        .ok_or_else(|| "`hooks.PreToolUse` is not a list of tables".into())
}
