//! The configuration as commands print it. Every line is safe to show.

use toml_edit::Value;
use zapbox_base::{Context, Shown};
use zapbox_policy::UserRule;

use super::keys::{self, KEYS, Key, Shape};
use super::values::{self, Given};
use super::{Config, File, Origin, Setting, TIERS, shown};
use crate::Error;

impl Config {
    /// The value of a key, or a line for each item of a list. Text has no quotes.
    pub fn get(&self, key: &str, context: &Context) -> Result<Vec<String>, Error> {
        let key = keys::find(key, context).map_err(Error::Setting)?;
        let plain =
            |one: &&Setting| values::rule_text(&one.value).map_or_else(|| toml(&one.value), shown);
        Ok(match (&self.in_force(key)[..], &key.shape) {
            ([], Shape::WithDefault(default)) => vec![default.to_string()],
            (entries, Shape::Table) => entries.iter().flat_map(|one| fields(&one.value)).collect(),
            (settings, _) => settings.iter().map(plain).collect(),
        })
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
            match (&self.in_force(key)[..], &key.shape) {
                (entries, Shape::Table) => {
                    lines.push(format!("\n[{name}]"));
                    lines.extend(entries.iter().flat_map(|one| fields(&one.value)));
                }
                ([], Shape::List) => lines.push(format!("{name} = []")),
                ([], Shape::WithDefault(it)) => lines.push(format!("# {name} is {it} by default")),
                ([], Shape::Optional | Shape::OneOrList) => {
                    lines.push(format!("# {name} is not set"))
                }
                (items, Shape::List) | (items @ [_, _, ..], Shape::OneOrList) => {
                    lines.push(format!("{name} = ["));
                    let item = |one: &&Setting| format!("    {},{}", toml(&one.value), note(one));
                    lines.extend(items.iter().map(item));
                    lines.push("]".into());
                }
                ([one, ..], _) => lines.push(format!("{name} = {}{}", toml(&one.value), note(one))),
            }
        }
        lines
    }

    /// The rules of both files, with those that wait for trust.
    pub fn written_rules(&self, context: &Context) -> Vec<(UserRule, Origin)> {
        let rule = |setting: &Setting| {
            let name = setting.key.name.strip_prefix("rules.")?;
            let tier = TIERS.into_iter().find(|tier| tier.name() == name)?;
            let rule = Given(&setting.value, &File::user(context))
                .rule(tier)
                .ok()?;
            Some((rule, setting.origin))
        };
        self.settings.iter().filter_map(rule).collect()
    }

    /// Of a plain key, only the last setting holds.
    fn in_force(&self, key: &Key) -> Vec<&Setting> {
        let holds = |one: &&Setting| one.key.name == key.name && one.origin.in_force();
        let mut settings = self.settings.iter().filter(holds);
        match key.shape {
            Shape::List | Shape::OneOrList | Shape::Table => settings.collect(),
            _ => Vec::from_iter(settings.next_back()),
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
            let escaped: String = text.value().chars().map(escape).collect();
            format!("\"{escaped}\"")
        }
        Value::InlineTable(_) => format!("{{ {} }}", fields(value).join(", ")),
        Value::Array(list) => format!("[{}]", Vec::from_iter(list.iter().map(toml)).join(", ")),
        other => other.clone().decorated("", "").to_string(),
    }
}

/// `name = value` for each field of a table.
fn fields(table: &Value) -> Vec<String> {
    let is_bare = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
    let field = |(name, value): (&str, &Value)| match name.chars().all(is_bare) {
        true => format!("{name} = {}", toml(value)),
        false => format!("{} = {}", toml(&name.into()), toml(value)),
    };
    let fields = table.as_inline_table().into_iter().flat_map(|it| it.iter());
    fields.map(field).collect()
}
