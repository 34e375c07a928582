//! The logins of pip, uv and go: in an index's URL, or kept for its host or its name.

use serde_json::Value;
use zapbox_base::{Url, netrc_login};
use zapbox_guards::network::RegistryLogin;

use super::super::managers::{PIP_FILES, UV_FILES};
use super::{Owner, in_variable, tables};

/// pip's settings and uv's, which hold one URL or several.
const KEYS: [&str; 3] = ["index-url", "extra-index-url", "find-links"];
#[rustfmt::skip]
const VARIABLES: [&str; 9] = [
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS", "UV_DEFAULT_INDEX", "UV_INDEX", "GOPROXY",
];

pub fn logins(owner: &Owner) -> Vec<RegistryLogin> {
    // Each is `URL` or `NAME=URL`, or several with a space, a comma or a bar between them.
    let mut lists = Vec::from_iter(owner.texts(PIP_FILES).iter().map(|it| in_pip_conf(it)));
    for table in tables(owner, UV_FILES) {
        lists.extend([&table, &table["pip"]].into_iter().flat_map(in_uv_toml));
    }
    for text in owner.texts(&["$GOENV"]) {
        let proxies = text.lines().filter_map(|it| it.strip_prefix("GOPROXY="));
        lists.extend(proxies.map(str::to_owned));
    }
    lists.extend(
        VARIABLES
            .iter()
            .filter_map(|it| Some(owner.variable(it)?.to_owned())),
    );

    let netrc = owner.texts(&["$NETRC"]).concat();
    let login = |index: &str| {
        let named = index.split_once('=').filter(|it| !it.0.contains(':'));
        let (name, url) = named.unwrap_or(("", index));
        let variable = |end| owner.variable(&format!("UV_INDEX_{}_{end}", in_variable(name)));
        let (parts, password) = (Url::split(url), variable("PASSWORD"));
        let user = variable("USERNAME").or(parts.login);
        if parts.login.is_some_and(|it| it.contains(':')) {
            RegistryLogin::in_url(url)
        } else if let Some(password) = password {
            RegistryLogin::basic(url, user.unwrap_or_default(), password)
        } else if let Some((user, password)) = netrc_login(&netrc, &parts.host(), user) {
            RegistryLogin::basic(url, &user, &password)
        } else {
            RegistryLogin::in_url(url)
        }
    };
    let indexes = lists
        .iter()
        .flat_map(|it| it.split([' ', '\t', '\n', ',', '|']));
    let stores = tables(owner, &["$UV_CREDENTIALS_DIR/credentials.toml"]);
    let stored = stores.iter().flat_map(|it| items(&it["credential"]));
    let stored = stored.filter_map(in_uv_store);
    stored.chain(indexes.filter_map(login)).collect()
}

/// A value goes on in the indented lines below its key.
fn in_pip_conf(text: &str) -> String {
    let (mut list, mut is_index) = (String::new(), false);
    for line in text.lines().map(str::trim) {
        let setting = line
            .split_once(['=', ':'])
            .filter(|it| !it.1.starts_with("//"));
        if line.starts_with(['#', ';']) {
            continue;
        } else if let Some((key, _)) = setting {
            is_index = KEYS.contains(&&*key.trim().to_lowercase().replace('_', "-"));
        }
        if is_index {
            list.extend([setting.map_or(line, |it| it.1), " "]);
        }
    }
    list
}

fn in_uv_toml(table: &Value) -> Vec<String> {
    let urls = KEYS.iter().flat_map(|key| items(&table[key]));
    let named = items(&table["index"]).iter().filter_map(|index| {
        let name = index["name"].as_str().unwrap_or_default();
        Some(format!("{name}={}", index["url"].as_str()?))
    });
    let urls = urls.filter_map(|it| Some(it.as_str()?.to_owned()));
    urls.chain(named).collect()
}

fn in_uv_store(entry: &Value) -> Option<RegistryLogin> {
    match ["service", "token", "username", "password"].map(|key| entry[key].as_str()) {
        [Some(url), Some(token), ..] => RegistryLogin::bearer(url, token),
        [url, _, user, password] => RegistryLogin::basic(url?, user.unwrap_or_default(), password?),
    }
}

fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), |it| it)
}
