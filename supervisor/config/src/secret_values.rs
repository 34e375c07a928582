//! The secrets in an environment, which may look like no known kind.

use std::ffi::OsString;

use zapbox_base::secrets::value_to_scrub;
use zapbox_base::{Context, Folders};

use crate::token;

/// Those of `environment`, and the agents' stored tokens.
pub fn secret_values(folders: &Folders, environment: &[(OsString, OsString)]) -> Vec<String> {
    let stored = token::all(folders);
    let values =
        (environment.iter()).filter_map(|(name, value)| value_to_scrub(name, value, false));
    let stored = stored.values().map(|token| token.expose().to_owned());
    values.chain(stored).collect()
}

/// `text` without what looks like a secret, or is one in the owner's environment.
pub fn scrubbed(context: &Context, text: &str) -> String {
    let own = secret_values(&context.folders, &context.env.0);
    zapbox_base::secrets::scrub(text, &own).into_owned()
}
