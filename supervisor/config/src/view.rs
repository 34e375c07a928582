//! The configuration as commands print it. Every line is safe to show.

use toml_edit::Value;
use zapbox_base::{Context, Shown};
use zapbox_policy::UserRule;

use super::keys::{self, KEYS, Key};
use super::{Config, Origin, Setting, TIERS, values};
use crate::Error;

impl Config {
    /// The value of a key, or a line for each item of a list. Text has no quotes.
    pub fn get(&self, key: &str, context: &Context) -> Result<Vec<String>, Error> {
        let key = keys::find(key, context).map_err(Error::Setting)?;
        let plain = |value: &Value| match values::rule_text(value) {
            Some(text) => Shown::text(text.as_ref()).to_string(),
            None => toml(value),
        };
        let set = self.in_force(key).into_iter().map(|one| plain(&one.value));
        let mut lines: Vec<String> = set.collect();
        if lines.is_empty() {
            lines.extend(key.default.map(str::to_owned));
        }
        Ok(lines)
    }

    /// All that is in force, as TOML.
    pub fn show(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut section = None;
        for key in KEYS {
            if section != keys::section(key.name) {
                section = keys::section(key.name);
                lines.extend(section.map(|name| format!("\n[{name}]")));
            }
            let name = keys::leaf(key.name);
            let note = |one: &Setting| match one.origin {
                Origin::User => "",
                _ => "  # from the project",
            };
            match (&self.in_force(key)[..], key.default) {
                ([], _) if key.list => lines.push(format!("{name} = []")),
                ([], Some(default)) => lines.push(format!("# {name} is {default} by default")),
                ([], None) => lines.push(format!("# {name} is not set")),
                ([one], _) if !key.list => {
                    lines.push(format!("{name} = {}{}", toml(&one.value), note(one)));
                }
                (items, _) => {
                    lines.push(format!("{name} = ["));
                    let item = |one: &&Setting| format!("    {},{}", toml(&one.value), note(one));
                    lines.extend(items.iter().map(item));
                    lines.push("]".into());
                }
            }
        }
        lines
    }

    /// The rules of both files, with those that wait for trust.
    pub fn written_rules(&self, context: &Context) -> Vec<(UserRule, Origin)> {
        let rule = |setting: &Setting| {
            let name = setting.key.name.strip_prefix("rules.")?;
            let tier = TIERS.into_iter().find(|tier| tier.name() == name)?;
            Some((
                values::rule(tier, &setting.value, context).ok()?,
                setting.origin,
            ))
        };
        self.settings.iter().filter_map(rule).collect()
    }

    /// Of a plain key, only the last setting holds.
    fn in_force(&self, key: &Key) -> Vec<&Setting> {
        let holds = |one: &&Setting| one.key.name == key.name && one.origin.in_force();
        let mut settings = self.settings.iter().filter(holds);
        if key.list {
            settings.collect()
        } else {
            settings.next_back().into_iter().collect()
        }
    }
}

/// A value on one line, without the comments around it and with nothing invisible.
pub(super) fn toml(value: &Value) -> String {
    match value {
        Value::String(text) => {
            let escape = |c: char| match c {
                '"' | '\\' => format!("\\{c}"),
                _ if Shown::is_visible(c) => c.to_string(),
                _ => format!("\\U{:08x}", u32::from(c)),
            };
            format!(
                "\"{}\"",
                text.value().chars().map(escape).collect::<String>()
            )
        }
        Value::InlineTable(table) => {
            let field = |(name, value)| format!("{name} = {}", toml(value));
            format!(
                "{{ {} }}",
                table.iter().map(field).collect::<Vec<_>>().join(", ")
            )
        }
        other => other.clone().decorated("", "").to_string(),
    }
}
