//! What an agent's own settings say of its models: which variables hold their keys, and where they are.
//!
//! The profile also guards these settings, or one session could choose the next one's variables.

use serde::Deserialize;
use serde_json::Value;
use zapbox_base::{HostRule, paths};

use crate::pattern::{Pattern, any_matches};
use crate::places::{Places, Template};

/// One `[[providers]]` table of a profile.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProvidersTable {
    folder: Template,
    files: Vec<Pattern>,
    #[serde(default)]
    keys: Vec<String>,
    #[serde(default)]
    urls: Vec<String>,
}

/// The variables and the hosts that `tables` lead to.
pub fn read(tables: &[ProvidersTable], places: &Places) -> (Vec<Pattern>, Vec<HostRule>) {
    let (mut variables, mut hosts) = (Vec::new(), Vec::new());
    for table in tables {
        for settings in table.settings(places) {
            variables.extend(texts_at(&settings, &table.keys).filter_map(variable_in));
            hosts.extend(texts_at(&settings, &table.urls).filter_map(HostRule::for_url));
        }
    }
    (variables, hosts)
}

impl ProvidersTable {
    /// A broken file counts as empty, and is for the agent to report.
    fn settings(&self, places: &Places) -> Vec<Value> {
        let Some(folder) = places.current(&self.folder) else {
            return Vec::new();
        };
        let parse = |text: String| {
            let json = || jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok();
            toml::from_str(&text).ok().or_else(json)
        };
        (paths::entries(&folder).into_iter())
            .filter(|name| any_matches(&self.files, name.as_encoded_bytes()))
            .filter_map(|name| parse(paths::read_text(&folder.join(name)).ok()?))
            .collect()
    }
}

/// A key is names with dots between them. `*` is each member of a table or a list.
fn texts_at<'a>(settings: &'a Value, keys: &'a [String]) -> impl Iterator<Item = &'a str> {
    let step = |values: Vec<&'a Value>, name: &str| {
        let members = |value: &'a Value| match (value, name) {
            (Value::Object(table), "*") => table.values().collect(),
            (Value::Array(list), "*") => list.iter().collect(),
            _ => Vec::from_iter(value.get(name)),
        };
        values.into_iter().flat_map(members).collect()
    };
    let at = move |key: &String| key.split('.').fold(vec![settings], step);
    keys.iter().flat_map(at).filter_map(Value::as_str)
}

/// From `NAME`, `$NAME`, `${NAME}` or `{env:NAME}`.
fn variable_in(text: &str) -> Option<Pattern> {
    let name = text
        .trim_matches(['$', '{', '}'])
        .trim_start_matches("env:");
    let is_name = name
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    name.to_owned().try_into().ok().filter(|_| is_name)
}
