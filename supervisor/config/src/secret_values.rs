//! The secrets in an environment, which may look like no known kind.

use std::ffi::{OsStr, OsString};

use zapbox_base::Folders;

use crate::token;

const SECRET_WORDS: [&str; 6] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "HEADERS",
    "CREDENTIALS",
];

/// Those of `environment`, and the agents' stored tokens.
pub fn secret_values(environment: &[(OsString, OsString)]) -> Vec<String> {
    let secret = environment.iter().filter(|(name, _)| is_secret_name(name));
    let stored = Folders::find()
        .map(|folders| token::all(&folders))
        .unwrap_or_default();
    let values = secret.filter_map(|(_, value)| value.to_str());
    let values = values.chain(stored.iter().map(|(_, token)| token.expose()));
    values.map(str::to_owned).collect()
}

/// `text` without what looks like a secret, or is one in this process's environment.
pub fn scrubbed(text: &str) -> String {
    let own = secret_values(&Vec::from_iter(std::env::vars_os()));
    zapbox_base::secrets::scrub(text, &own).into_owned()
}

pub fn is_secret_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| name.ends_with(word)) || name.contains("_TOKEN_")
}
