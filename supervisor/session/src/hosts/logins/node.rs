//! The logins of npm, pnpm, yarn and bun.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use zapbox_base::{HostRule, Url};
use zapbox_guards::network::RegistryLogin;

use super::{Owner, Variables, expanded, tables, unquoted};

/// A later one overrides an earlier one.
#[rustfmt::skip]
pub const NPMRCS: &[&str] = &[
    "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "$XDG_CONFIG_HOME/pnpm/rc", "~/.npmrc",
    "$XDG_CONFIG_HOME/pnpm/auth.ini", "~/Library/Preferences/pnpm/auth.ini", "$NPM_CONFIG_USERCONFIG",
    "$npm_config_userconfig",
];

pub fn logins(owner: &Owner) -> Vec<RegistryLogin> {
    let variables = &|name: &str| owner.variable(name);
    let texts = owner.texts(NPMRCS);
    let in_files = texts.iter().flat_map(|it| npmrc(it, variables));
    let in_variables = owner.variables().filter_map(|(name, value)| {
        let (start, key) = name.split_at_checked("npm_config_".len())?;
        let key = if key == "REGISTRY" { "registry" } else { key };
        (start.eq_ignore_ascii_case("npm_config_")).then(|| (key.to_owned(), value.to_owned()))
    });
    let mut all = Vec::new();
    for text in owner.texts(&["~/.yarnrc.yml"]) {
        all.extend(in_yarnrc(&text, variables));
    }
    for table in tables(owner, &["~/.bunfig.toml", "$XDG_CONFIG_HOME/.bunfig.toml"]) {
        let scopes = table["install"]["scopes"].as_object().into_iter().flatten();
        let entries = scopes.map(|it| it.1).chain([&table["install"]["registry"]]);
        all.extend(entries.filter_map(|it| in_bunfig(it, variables)));
    }
    all.extend(in_npmrc(in_files.chain(in_variables).collect()));
    all
}

pub fn npmrc(text: &str, variables: Variables) -> impl Iterator<Item = (String, String)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let settings = lines.filter(|it| !it.starts_with(['#', ';']));
    settings.filter_map(move |line| {
        let (key, value) = line.split_once('=')?;
        expanded(unquoted(key), variables).zip(expanded(unquoted(value), variables))
    })
}

/// A key is `//HOST/PATH/:FIELD`. A bare field is for the default registry.
pub fn in_npmrc(settings: BTreeMap<String, String>) -> Vec<RegistryLogin> {
    let registries = settings.iter().filter(|it| it.0.ends_with("registry"));
    let registries = Vec::from_iter(registries.map(|it| it.1.as_str()));
    let login = |(key, value): (&String, &String)| {
        let (start, field) = key.split_at(key.rfind(':').map_or(0, |at| at + 1));
        let url = match start.strip_suffix(':') {
            Some(place) => with_scheme(place, &registries)?,
            None => settings.get("registry")?.clone(),
        };
        match field {
            "_authToken" => RegistryLogin::bearer(&url, value),
            // A token comes before a password.
            _ if settings.contains_key(&format!("{start}_authToken")) => None,
            "_auth" => from_pair(&url, &decoded(value)?),
            "_password" => {
                let user = settings.get(&format!("{start}username"))?;
                RegistryLogin::basic(&url, user, &decoded(value)?)
            }
            _ => None,
        }
    };
    let in_urls = registries.iter().filter_map(|it| RegistryLogin::in_url(it));
    in_urls.chain(settings.iter().filter_map(login)).collect()
}

/// `//HOST/PATH` needs TLS, unless the settings name that server without, or it is a port of this machine.
fn with_scheme(place: &str, registries: &[&str]) -> Option<String> {
    let plain = format!("http:{place}");
    let host = HostRule::for_url(&plain).filter(|_| place.starts_with("//"))?;
    let names_it = |url: &&str| {
        Url::split(url).scheme == "http" && HostRule::for_url(url).as_ref() == Some(&host)
    };
    let is_local = host.on_loopback().is_some_and(|port| port != Some(80));
    Some(match is_local || registries.iter().any(names_it) {
        true => plain,
        false => format!("https:{place}"),
    })
}

/// Reads YAML in block style, as yarn writes it.
fn in_yarnrc(text: &str, variables: Variables) -> Vec<RegistryLogin> {
    // Each table's values, under the keys that lead to it.
    let mut tables = BTreeMap::<Vec<&str>, BTreeMap<&str, String>>::new();
    let mut open: Vec<(usize, &str)> = Vec::new();
    for line in text.lines().filter(|it| !it.trim().starts_with('#')) {
        let ends_key = || Some((line.trim_end().strip_suffix(':')?, ""));
        let Some((key, value)) = line.split_once(": ").or_else(ends_key) else {
            continue;
        };
        let depth = line.len() - line.trim_start().len();
        open.retain(|(outer, _)| *outer < depth);
        let table = tables.entry(Vec::from_iter(open.iter().map(|it| it.1)));
        let value = expanded(unquoted(value), variables);
        (table.or_default()).extend(value.map(|it| (unquoted(key), it)));
        open.push((depth, unquoted(key)));
    }
    let login = |(keys, table): (&Vec<&str>, &BTreeMap<&str, String>)| {
        let url = match keys[..] {
            ["npmRegistries", url] => with_scheme(url, &[]).unwrap_or(url.to_owned()),
            [] | ["npmScopes", _] => table.get("npmRegistryServer")?.clone(),
            _ => return None,
        };
        match (table.get("npmAuthToken"), table.get("npmAuthIdent")) {
            (Some(token), _) => RegistryLogin::bearer(&url, token),
            (_, pair) => from_pair(&url, &decoded(pair?).or(pair.cloned())?),
        }
    };
    tables.iter().filter_map(login).collect()
}

/// `entry` is a URL, or a table with one. A value may be `$NAME`.
fn in_bunfig(entry: &Value, variables: Variables) -> Option<RegistryLogin> {
    let text = |value: &Value| {
        let value = value.as_str()?;
        match value.strip_prefix('$').filter(|it| !it.starts_with('{')) {
            Some(name) => variables(name).map(str::to_owned),
            None => expanded(value, variables),
        }
    };
    let url = text(entry).or_else(|| text(&entry["url"]))?;
    match ["token", "username", "password"].map(|key| text(&entry[key])) {
        [Some(token), ..] => RegistryLogin::bearer(&url, &token),
        [_, Some(user), Some(password)] => RegistryLogin::basic(&url, &user, &password),
        _ => RegistryLogin::in_url(&url),
    }
}

fn from_pair(url: &str, pair: &str) -> Option<RegistryLogin> {
    let (user, password) = pair.split_once(':')?;
    RegistryLogin::basic(url, user, password)
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}
