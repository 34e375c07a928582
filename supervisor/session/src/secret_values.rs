//! The secrets in an environment, which may look like no known kind.

use std::ffi::OsString;

const SECRET_WORDS: [&str; 6] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "HEADERS",
    "CREDENTIALS",
];

pub fn secret_values(environment: &[(OsString, OsString)]) -> Vec<String> {
    let secret = environment.iter().filter(|(name, _)| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        SECRET_WORDS.iter().any(|word| name.ends_with(word)) || name.contains("_TOKEN_")
    });
    let values = secret.filter_map(|(_, value)| value.to_str());
    values.map(str::to_owned).collect()
}

/// `text` without what looks like a secret, or is one in this process's environment.
pub fn scrubbed(text: &str) -> String {
    let own = secret_values(&Vec::from_iter(std::env::vars_os()));
    zapbox_policy::scrub(text, &own).into_owned()
}
