//! The tokens of cargo's sparse registries. An index in git gets git's login, from the relay.

use std::collections::BTreeMap;

use zapbox_guards::network::RegistryLogin;

use super::{Owner, in_variable, tables};

/// A later one overrides an earlier one.
const FILES: [&str; 4] = [
    "$CARGO_HOME/config.toml",
    "$CARGO_HOME/config",
    "$CARGO_HOME/credentials.toml",
    "$CARGO_HOME/credentials",
];

pub fn logins(owner: &Owner) -> Vec<RegistryLogin> {
    // Each setting under the name of the variable that would override it.
    let mut settings = BTreeMap::new();
    let tables = tables(owner, &FILES);
    let registries = tables.iter().filter_map(|it| it["registries"].as_object());
    for (name, entry) in registries.flatten() {
        for key in ["index", "token"] {
            let variable = in_variable(&format!("cargo.registries.{name}.{key}"));
            settings.extend(entry[key].as_str().map(|it| (variable, it)));
        }
    }
    let variables = owner
        .variables()
        .filter(|it| it.0.starts_with("CARGO_REGISTRIES_"));
    settings.extend(variables.map(|(name, value)| (name.to_owned(), value)));
    let login = |(name, index): (&String, &&str)| {
        let url = index.strip_prefix("sparse+")?;
        match settings.get(&format!("{}_TOKEN", name.strip_suffix("_INDEX")?)) {
            Some(token) => RegistryLogin::in_header(url, "authorization", token),
            None => RegistryLogin::in_url(url),
        }
    };
    settings.iter().filter_map(login).collect()
}
