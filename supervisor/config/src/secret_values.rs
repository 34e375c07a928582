//! The secrets in an environment, which may look like no known kind.

use std::ffi::OsString;

use zapbox_base::Folders;
use zapbox_base::secrets::value_to_scrub;

use crate::token;

/// Those of `environment`, and the agents' stored tokens.
pub fn secret_values(environment: &[(OsString, OsString)]) -> Vec<String> {
    let stored = Folders::find()
        .map(|folders| token::all(&folders))
        .unwrap_or_default();
    let values =
        (environment.iter()).filter_map(|(name, value)| value_to_scrub(name, value, false));
    let stored = stored.iter().map(|(_, token)| token.expose().to_owned());
    values.chain(stored).collect()
}

/// `text` without what looks like a secret, or is one in this process's environment.
pub fn scrubbed(text: &str) -> String {
    let own = secret_values(&Vec::from_iter(std::env::vars_os()));
    zapbox_base::secrets::scrub(text, &own).into_owned()
}
