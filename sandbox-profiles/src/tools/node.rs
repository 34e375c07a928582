//! Lets `npm install --global` install in the private home.

use std::path::Path;

use super::Tools;

/// Not `~/.npmrc`, and not a variable: nvm refuses to run with a prefix in either.
const SETTINGS: &str = ".config/npm/npmrc";

pub fn prepare(tools: &mut Tools) {
    let usual = Path::new(".npmrc");
    // `--allow-read` has opened the owner's own.
    if tools.home.links.contains_key(usual) {
        return;
    }
    let named = Path::new(".config/npm_config_userconfig");
    let mut copies = tools.home.copies.iter();
    let owners = copies
        .find(|(below, _)| below.starts_with(named))
        .map(|(_, text)| text);
    let owners = owners
        .or(tools.home.copies.get(usual))
        .cloned()
        .unwrap_or_default();
    let copy = owners + "\nprefix=${HOME}/.local\n";
    tools.home.copies.insert(SETTINGS.into(), copy);
    (tools.env).set("NPM_CONFIG_USERCONFIG", tools.home.path.join(SETTINGS));
}
