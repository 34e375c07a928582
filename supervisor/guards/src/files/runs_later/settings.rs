//! Compares the settings that run code in two versions of a JSON or TOML file.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use super::Unreadable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    JsonOrToml,
}

impl Format {
    /// By the name that the profile lists, since a link may lead to any other.
    pub fn of(listed: &Path) -> Format {
        match listed.extension() {
            Some(ending) if ending == "json" || ending == "jsonc" => Format::Json,
            _ => Format::JsonOrToml,
        }
    }
}

/// The first of `keys` under which `new` adds or changes something. Under one that starts with `-`,
/// such as a list of refusals, it is taking away that counts.
pub fn added(
    keys: &[String],
    format: Format,
    old: &[u8],
    new: &[u8],
) -> Result<Option<String>, Unreadable> {
    let new = parse(new, format).ok_or(Unreadable)?;
    let old = parse(old, format).unwrap_or_default();
    let differs = |key: &&String| {
        let (key, old, new) = match key.strip_prefix('-') {
            Some(key) => (key, &new, &old),
            None => (key.as_str(), &old, &new),
        };
        let parts: Vec<&str> = key.split('.').collect();
        let (before, after) = (items(old, &parts), items(new, &parts));
        after.iter().any(|(name, it)| before.get(name) != Some(it))
    };
    Ok(keys.iter().find(differs).cloned())
}

/// Editors skip what they do not understand, so text that only TOML or a looser JSON explains could
/// hide a setting from us in what we take for a comment or a string.
fn parse(content: &[u8], format: Format) -> Option<Value> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    let toml = || match format {
        Format::Json => None,
        Format::JsonOrToml => serde_json::to_value(text.parse::<toml::Table>().ok()?).ok(),
    };
    let json = serde_json::from_str(text).ok();
    json.or_else(toml).or_else(|| parse_commented(text))
}

fn parse_commented(text: &str) -> Option<Value> {
    // These end a comment for VS Code, and not for our parser.
    if text.contains(['\u{2028}', '\u{2029}']) {
        return None;
    }
    let options = ParseOptions {
        allow_single_quoted_strings: false,
        allow_loose_object_property_names: false,
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).ok()?;
    root.value()
        .map_or(Some(Value::Null), |value| value.to_serde_value())
}

type Items<'a> = BTreeMap<Vec<&'a str>, &'a Value>;

/// What is set under a key. Each member of a table is an item, so one can be removed unasked.
fn items<'a>(root: &'a Value, key: &[&str]) -> Items<'a> {
    let mut items = Items::new();
    collect(root, key, &mut Vec::new(), &mut items);
    items.retain(|_, value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(list) => !list.is_empty(),
        Value::Object(table) => !table.is_empty(),
        _ => true,
    });
    items
}

fn collect<'a>(value: &'a Value, key: &[&str], at: &mut Vec<&'a str>, items: &mut Items<'a>) {
    let Some(table) = value.as_object() else {
        items.extend(key.is_empty().then(|| (at.clone(), value)));
        return;
    };
    for (name, member) in table {
        at.push(name);
        match key {
            [] => drop(items.insert(at.clone(), member)),
            ["*", rest @ ..] => collect(member, rest, at, items),
            _ => {}
        }
        // Editors write `a.b.c` as one name.
        let length = name.split('.').count();
        let mut pairs = key.iter().zip(name.split('.'));
        if key.first().is_some_and(|first| *first != "*")
            && pairs.all(|(wanted, part)| *wanted == "*" || *wanted == part)
        {
            collect(member, &key[length.min(key.len())..], at, items);
        }
        at.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added_to(old: &str, new: &str) -> Result<Option<String>, Unreadable> {
        let keys = ["hooks", "projects.*.servers", "git.path"].map(String::from);
        added(&keys, Format::JsonOrToml, old.as_bytes(), new.as_bytes())
    }

    #[test]
    fn only_what_is_added_under_a_listed_key_counts() {
        let old = r#"{"hooks": {"a": [1], "b": [2]}}"#;
        for (new, key) in [
            ("", None),
            (r#"{"hooks": {"b": [2]}, "model": "x"}"#, None),
            (
                r#"{"projects": {"/a.b": {"servers": {}, "trusted": true}}}"#,
                None,
            ),
            ("\u{feff}// note\r\n{\"hooks\": {\"a\": [1],},}", None),
            ("[hooks]\na = [1]", None),
            ("[hooks]\na = [3]", Some("hooks")),
            (r#"{"hooks": {}, "hoo\u006bs": {"c": 1}}"#, Some("hooks")),
            (
                r#"{"projects": {"/a.b": {"servers": {"x": 1}}}}"#,
                Some("projects.*.servers"),
            ),
            (r#"{"git.path": "x"}"#, Some("git.path")),
            (r#"{"git": {"path": "x"}}"#, Some("git.path")),
        ] {
            assert_eq!(added_to(old, new), Ok(key.map(String::from)), "{new}");
        }
    }

    #[test]
    fn what_cannot_be_parsed_is_not_guessed_at() {
        for new in [
            "{\"hooks\": ",
            &"[".repeat(100_000),
            &"{\"a\":".repeat(100_000),
        ] {
            assert_eq!(added_to("{}", new), Err(Unreadable));
        }
    }
}
