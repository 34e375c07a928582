//! The settings of npm and pnpm.

use super::{Tools, clean_line};
use crate::Error;
use crate::places::within;

pub fn prepare(tools: &mut Tools) -> Result<(), Error> {
    let named = tools.places.current("$npm_config_userconfig");
    let Some(file) = named.or_else(|| tools.places.current("$NPM_CONFIG_USERCONFIG")) else {
        return Ok(());
    };
    let Some(text) = tools.read(&file).filter(|_| !tools.is_opened(&file)) else {
        return Ok(());
    };
    let clean: Vec<_> = text
        .lines()
        .filter_map(|line| clean_setting(tools, line))
        .collect();
    // It is hidden even without a token, since `npm login` adds one in place. But
    // that should not keep anyone from working on their dotfiles.
    let boundary = tools
        .places
        .resolve(tools.spec.projects_root.unwrap_or(tools.spec.project));
    if text.lines().eq(&clean) && within(&tools.places.resolve(&file), &boundary) {
        tools.secrets.uncover(&file);
    }
    let copy = tools
        .cache
        .store_copy("npmrc", &(clean.join("\n") + "\n"))?;
    tools.env.set("NPM_CONFIG_USERCONFIG", copy);
    Ok(())
}

fn clean_setting(tools: &Tools, line: &str) -> Option<String> {
    let (name, value) = line.split_once('=').unwrap_or((line, ""));
    match value
        .trim()
        .trim_matches('"')
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
    {
        // It holds no token itself, and works if `--env` passed the variable. Otherwise pnpm rejects the file.
        Some(variable) => tools.env.has(variable).then(|| line.to_owned()),
        None if name.trim() == "key" => None,
        None => clean_line(line),
    }
}
