//! The settings of pip and uv.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::{Tools, clean_line, clean_toml};
use crate::Error;

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    pip(tools)?;
    uv(tools)
}

fn pip(tools: &mut Tools) -> Result<(), Error> {
    let own = tools.read_all(&["~/.pip/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf"]);
    let named = tools.read_all(&["$PIP_CONFIG_FILE"]);
    let mut opened = false;
    for (file, text) in own.iter().chain(&named) {
        if text
            .lines()
            .any(|line| clean_line(line).is_none_or(|clean| clean != line))
        {
            opened |= !tools.hide(file);
        }
    }
    // pip skips the user's own files when the variable names one.
    let used = if tools.places.variable("PIP_CONFIG_FILE").is_some() {
        named
    } else {
        own
    };
    if !opened && !used.is_empty() {
        let copy = tools.cache.store_copy(
            "pip.conf",
            &merge(used.iter().map(|(_, text)| text.as_str())),
        )?;
        tools.env.set("PIP_CONFIG_FILE", copy);
    }
    Ok(())
}

/// One INI file from several, without credentials. A later setting replaces an earlier one.
fn merge<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut sections: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for text in texts {
        let (mut section, mut name, mut name_indent) = (String::new(), String::new(), usize::MAX);
        for line in text.lines().filter_map(clean_line) {
            let content = line.trim();
            let indent = line.len() - line.trim_start().len();
            if content.is_empty() || content.starts_with(['#', ';']) {
                continue;
            }
            if indent > name_indent {
                let setting = sections
                    .entry(section.clone())
                    .or_default()
                    .entry(name.clone())
                    .or_default();
                setting.extend(["    ", content, "\n"]);
            } else if content.starts_with('[') {
                (section, name_indent) = (content.to_owned(), usize::MAX);
            } else {
                name = content
                    .split(['=', ':'])
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .to_lowercase()
                    .replace('_', "-");
                name_indent = indent;
                sections
                    .entry(section.clone())
                    .or_default()
                    .insert(name.clone(), format!("{content}\n"));
            }
        }
    }
    let render = |(header, settings): (String, BTreeMap<_, String>)| {
        header + "\n" + &settings.into_values().collect::<String>()
    };
    sections.into_iter().map(render).collect()
}

/// uv passes over a file that it cannot read, so only one with credentials needs a copy.
fn uv(tools: &mut Tools) -> Result<(), Error> {
    for template in ["$XDG_CONFIG_HOME/uv/uv.toml", "$UV_CONFIG_FILE"] {
        let Some((file, text)) = tools.read_all(&[template]).pop() else {
            continue;
        };
        let (table, held_credentials) = clean_toml(&text);
        if !(held_credentials && tools.hide(&file)) {
            continue;
        }
        let copy = tools.cache.store_copy("uv/uv.toml", &table.to_string())?;
        if template == "$UV_CONFIG_FILE" {
            tools.env.set("UV_CONFIG_FILE", copy);
        } else if let Some(folder) = copy.ancestors().nth(2) {
            // As the system's file, since UV_CONFIG_FILE would also switch off the project's settings.
            let others = tools
                .places
                .variable("XDG_CONFIG_DIRS")
                .unwrap_or(OsStr::new("/etc/xdg"));
            tools.env.set(
                "XDG_CONFIG_DIRS",
                [folder.as_os_str(), others].join(OsStr::new(":")),
            );
        }
    }
    Ok(())
}
