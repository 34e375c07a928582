//! Copies of the settings that the profiles list.
//!
//! A token is left out, since a registry would refuse even a public package for a placeholder.
//! The proxy adds the real one to reads.

use std::path::Path;

use zapbox_base::secrets::{
    Use, holds_secret, is_proxy_login, is_secret_setting, mentions_credentials, values_in,
};
use zapbox_base::without_url_passwords;

use super::Tools;

/// Settings that no variable overrides, by their file. With one, a tool would distrust the session's
/// authority, or send nothing while it has no login itself.
const OVERRIDDEN: [(&str, &str); 4] = [
    (".yarnrc", "cafile"),
    (".yarnrc.yml", "httpsCaFilePath caFilePath npmAlwaysAuth"),
    (".bunfig.toml", "cafile"),
    ("uv.toml", "authenticate"),
];

pub fn prepare(tools: &mut Tools) {
    for template in &tools.profile.settings {
        let Some((file, text)) = tools.read_all(&[template.as_ref()]).pop() else {
            continue;
        };
        let kept = without_overridden(&file, &text);
        let clean = clean(tools, &file, &kept).or((kept != text).then_some(kept));
        // What is hidden even without a secret is still looked for, by tools that walk up to it.
        let stands_in = clean
            .as_deref()
            .or(Some(text.as_str()).filter(|_| tools.is_hidden_outside(&file)));
        tools.note(&file, stands_in);
        if let Some(below) = tools.destination(template) {
            tools.place(below, &file, clean.unwrap_or(text));
        }
    }
}

fn without_overridden(file: &Path, text: &str) -> String {
    let keys = OVERRIDDEN.iter().find(|it| file.ends_with(it.0));
    let is_kept = |line: &&str| {
        let key = line.trim_start().split([' ', '=', ':']).next();
        !keys.is_some_and(|(_, keys)| keys.split(' ').any(|it| Some(it) == key))
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

/// The text without its secrets, or `None` if it holds none.
pub fn clean(tools: &Tools, file: &Path, text: &str) -> Option<String> {
    let rest = match file.extension().and_then(|end| end.to_str()) {
        Some("toml") => match clean_toml(text) {
            (table, true) => table.to_string(),
            _ => return None,
        },
        // These cannot do without a line.
        Some("xml" | "Config" | "json" | "gradle") => text.to_owned(),
        _ => (text
            .split_inclusive('\n')
            .filter_map(|line| clean_setting(tools, line)))
        .collect(),
    };
    let values = values_in(rest.as_bytes());
    let secret = values.iter().filter(|value| value.kind != Use::Harmless);
    let masked = tools.placeholders.mask(rest.as_bytes(), secret);
    Some(String::from_utf8_lossy(&masked).into_owned()).filter(|clean| clean != text)
}

fn clean_setting(tools: &Tools, line: &str) -> Option<String> {
    let (name, value) = line.split_once('=').unwrap_or((line, ""));
    let reference = value.trim().trim_matches('"').strip_prefix("${");
    match reference.and_then(|rest| rest.strip_suffix('}')) {
        // It holds no token itself, and works if `--env` passed the variable. Otherwise pnpm rejects the file.
        Some(variable) => tools.env.has(variable).then(|| line.to_owned()),
        // npm's client certificate.
        None if name.trim() == "key" => None,
        None => clean_line(line),
    }
}

/// One `name = value` line without credentials, or `None` if it is one.
fn clean_line(line: &str) -> Option<String> {
    let name = line.split('=').next().unwrap_or_default().trim();
    let clean = without_url_passwords(line);
    let is_login = |(name, value)| is_proxy_login(name, value);
    let is_secret = is_secret_setting(name)
        || holds_secret(&clean)
        || line.split_once(['=', ':']).is_some_and(is_login);
    (!is_secret).then_some(clean)
}

/// Whether a comment holds a credential, as an old setting that was commented out does.
pub fn comments_hold_credentials(text: &str) -> bool {
    let mut comments = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(['#', ';']));
    comments.any(|comment| {
        comment.contains('=') && clean_line(comment).is_none_or(|clean| clean != comment)
    })
}

/// A TOML file without its credentials, and whether it held any.
pub fn clean_toml(text: &str) -> (toml::Table, bool) {
    fn clean(value: &mut toml::Value) {
        match value {
            toml::Value::String(text) => *text = without_url_passwords(text),
            toml::Value::Array(items) => items.iter_mut().for_each(clean),
            toml::Value::Table(table) => clean_table(table),
            _ => {}
        }
    }
    fn clean_table(table: &mut toml::Table) {
        table.iter_mut().for_each(|(_, value)| clean(value));
        table.retain(|name, value| {
            value
                .as_str()
                .is_none_or(|text| !is_secret_setting(name) && !holds_secret(text))
        });
    }
    let Ok(original) = text.parse::<toml::Table>() else {
        return (toml::Table::new(), mentions_credentials(text));
    };
    let mut table = original.clone();
    clean_table(&mut table);
    let held = table != original || comments_hold_credentials(text);
    (table, held)
}
