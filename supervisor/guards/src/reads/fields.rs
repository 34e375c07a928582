//! The texts in an agent's JSON or TOML file, each under the path of names that leads to it.

use std::ops::Range;

use jsonc_parser::ast::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use zapbox_base::secrets::{Assignment, Value, assignments, value_of_field, values_in};

/// Each by a name such as `mcpServers.db.env.TOKEN`, in order.
pub fn fields(content: &[u8]) -> Vec<Assignment> {
    parsed(content).unwrap_or_else(|| assignments(content))
}

/// A file that does not parse is read line by line, as a `.env` is.
pub fn secret_fields(content: &[u8], is_login: impl Fn(&str) -> bool) -> Vec<Value> {
    let Some(fields) = parsed(content) else {
        return values_in(content);
    };
    let (mut values, mut option) = (Vec::new(), None);
    for field in &fields {
        // In a list of arguments, `--token` names the next one.
        let label = option
            .take()
            .filter(|_| field.name.ends_with(".-"))
            .unwrap_or(last_name(&field.name));
        let text = str::from_utf8(&content[field.value.clone()]).unwrap_or_default();
        option = text.strip_prefix("--").filter(|it| !it.contains('='));
        values.extend(value_of_field(content, field, label, is_login(&field.name)));
    }
    values
}

pub fn last_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn parsed(content: &[u8]) -> Option<Vec<Assignment>> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    let mut found = Vec::new();
    match jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()) {
        Ok(json) => in_json(&json.value?, String::new(), &mut found),
        Err(_) => in_table(DeTable::parse(text).ok()?.get_ref(), "", &mut found),
    }
    let offset = content.len() - text.len();
    let without_quotes = |(name, at): (String, Range<usize>)| {
        let is_long = at.len() >= 6
            && ["\"\"\"", "'''"]
                .iter()
                .any(|it| text[at.start..].starts_with(it));
        let quotes = if is_long { 3 } else { 1 };
        let value = offset + at.start + quotes..offset + at.end - quotes;
        Assignment { name, value }
    };
    found.sort_by_key(|(_, at)| at.start);
    Some(found.into_iter().map(without_quotes).collect())
}

type Found = Vec<(String, Range<usize>)>;

fn in_json(value: &Json, name: String, found: &mut Found) {
    match value {
        Json::StringLit(text) => found.push((name, text.range.start..text.range.end)),
        Json::Object(object) => (object.properties.iter())
            .for_each(|it| in_json(&it.value, below(&name, it.name.as_str()), found)),
        Json::Array(list) => {
            (list.elements.iter()).for_each(|it| in_json(it, below(&name, "-"), found))
        }
        _ => {}
    }
}

fn in_table(table: &DeTable, name: &str, found: &mut Found) {
    (table.iter()).for_each(|(key, value)| in_toml(value, below(name, key.get_ref()), found));
}

fn in_toml(value: &Spanned<DeValue>, name: String, found: &mut Found) {
    match value.get_ref() {
        DeValue::String(_) => found.push((name, value.span())),
        DeValue::Table(table) => in_table(table, &name, found),
        DeValue::Array(list) => (list.iter()).for_each(|it| in_toml(it, below(&name, "-"), found)),
        _ => {}
    }
}

/// Each name is copied for all that lies below it, so a long one is cut.
fn below(above: &str, name: &str) -> String {
    const LONGEST: usize = 1024;
    let above = &above[..above.floor_char_boundary(LONGEST)];
    let dot = if above.is_empty() { "" } else { "." };
    format!("{above}{dot}{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "q7Zr2LmX9vTb4KpW8sNc3HdY6fGj5AeU";

    fn secrets(text: &str) -> Vec<String> {
        let values = secret_fields(text.as_bytes(), |name| name == "login").into_iter();
        values
            .map(|it| format!("{}={}", it.name, &text[it.secrets[0].clone()]))
            .collect()
    }

    #[test]
    fn a_secret_is_known_by_its_name_its_place_or_its_look() {
        for (text, name) in [
            (r#"{"a":{"apiKey":"KEY"}}"#, "a.apiKey"),
            (
                "\u{feff}{\r\n// mine\r\n\"env\": {\"X\": \"KEY\",},}",
                "env.X",
            ),
            (r#"{"s":{"args":["--token","KEY"]}}"#, "s.args.-"),
            (r#"{"s":{"url":"https://me:KEY@a.example"}}"#, "s.url"),
            (r#"{"login":"KEY"}"#, "login"),
            ("[s]\nenv = { A = '''KEY''' }", "s.env.A"),
            ("{\n\"token\": \"KEY\",\n\"cut", "token"),
        ] {
            assert_eq!(
                secrets(&text.replace("KEY", KEY)),
                [format!("{name}={KEY}")],
                "{text}"
            );
        }
        let plain = format!(
            r#"{{"userID":"{KEY}","cache":{{"a":"{KEY}"}},"env_key":"MY_API_KEY_2","apiKey":"{{env:KEY_12345678}}"}}"#
        );
        assert_eq!(secrets(&plain), [""; 0]);
    }

    #[test]
    fn a_damaged_file_gives_ranges_that_lie_in_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let samples = [
            r#"{"é":["--key","",'a\'',{"token":"é1234567890123"}]}"#,
            "a.b = ['', \"\"\"é\"\"\"]\n[c]\ntoken = \"\"",
        ];
        for _ in 0..5000 {
            let mut text = samples[rng.usize(..2)].as_bytes().to_vec();
            for _ in 0..rng.usize(..3) {
                let at = rng.usize(..text.len());
                text[at] = text[rng.usize(..text.len())];
            }
            assert!(
                fields(&text)
                    .iter()
                    .all(|it| text.get(it.value.clone()).is_some())
            );
            assert!(
                secret_fields(&text, |_| false)
                    .iter()
                    .all(|it| it.whole.end <= text.len())
            );
        }
    }
}
