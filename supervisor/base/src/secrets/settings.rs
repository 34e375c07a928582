//! Finds secrets in variables and settings, which a session must not be given.

use std::ffi::OsStr;
use std::path::Path;

use super::names::{ends_with, is_secret_name};
use super::{find, has_digit, is_word, may_be_secret_variable, scrub, shapes};
use crate::url::without_url_passwords;

/// What follows one of these is a secret, however short or plain it is.
const SIGNS: [&str; 5] = [
    "private key-----",
    "private key block-----",
    "authorization:",
    "password=",
    "token=",
];

/// Whether a value gives itself away as a secret, whatever it is called.
pub fn holds_secret(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    // `password=$VARIABLE` only says where one is.
    let is_literal = |after: &str| !after.trim_start_matches(['"', '\'']).starts_with('$');
    (SIGNS.iter()).any(|sign| lower.split(sign).skip(1).any(is_literal))
        || evident_secrets(value.as_bytes()).next().is_some()
}

/// Keys and tokens that are known by their look, and random values that a label calls secret.
pub fn evident_secrets(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    // A label alone withholds nothing, or `-DWITH_AUTH=ON` and `/srv/my_auth:/usr/lib` would go.
    let is_random = |text: &[u8]| {
        let mut stretches = text.split(|byte| !byte.is_ascii_alphanumeric());
        !text.starts_with(b"/") && stretches.any(|it| it.len() >= 16 && has_digit(it))
    };
    let found = find(text, is_random).into_iter().map(|place| &text[place]);
    found.filter(|secret| !shapes::may_be_name(secret))
}

/// Whether a setting of this name holds a secret.
pub fn is_secret_setting(name: &str) -> bool {
    is_secret_name(name.as_bytes()) || name.to_ascii_lowercase().ends_with("_auth")
}

/// Whether a setting is a proxy with a login but no scheme, `user:password@host`, which is no URL.
pub fn is_proxy_login(name: &str, value: &str) -> bool {
    ends_with(name.as_bytes(), "proxy") && value.contains('@') && !value.contains("://")
}

/// A rough test for a file in any syntax, or a comment. It errs towards yes.
pub fn mentions_credentials(text: &str) -> bool {
    let mut words = text.split(|c: char| !u8::try_from(c).is_ok_and(is_word));
    words.any(|word| is_secret_setting(word) || word == "npmAuthIdent")
        || holds_secret(text)
        || without_url_passwords(text) != text
}

/// A variable's value, if [`scrub`] has to be told that it is a secret. `is_named` is set if the
/// caller knows the variable for a secret's.
pub fn value_to_scrub(name: &OsStr, value: &OsStr, is_named: bool) -> Option<String> {
    let text = value.to_string_lossy();
    let is_unnoticed = || {
        let is_login = is_proxy_login(&name.to_string_lossy(), &text);
        (is_login || holds_secret(&text) || without_url_passwords(&text) != text)
            && scrub(&text, &[]) == text
    };
    // `SSH_AUTH_SOCK` and its kind only say where a secret is, and the owner must see such a path.
    let is_path = || text.starts_with('/') && Path::new(value).exists();
    ((is_named || may_be_secret_variable(name) || is_unnoticed()) && !is_path())
        .then(|| text.into_owned())
}
