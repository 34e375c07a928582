//! The names under which secrets are kept.

use std::ffi::OsStr;

/// How the name of a secret ends, in any case, and with or without `_` and `-`.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "smtppass", "secret", "token", "apikey", "accesskey", "secretkey",
    "privatekey", "accountkey", "signingkey", "encryptionkey", "masterkey", "keybase", "keydata",
    "connectionstring",
];
/// These are also the ends of ordinary names in a program, so they count only as written.
const EXACT_ENDINGS: &[&str] = &[
    "_KEY", "_PASS", "_pass", "_PWD", "_AUTH", "_auth", "_PAT", "_JWT", "_DSN", "_CREDS",
];

/// A variable's name is no word of a program or of prose, so more of them are taken for a secret's.
const VARIABLE_ENDINGS: &str = "_KEYS _COOKIE _HEADERS";
const VARIABLE_PARTS: &str = "TOKEN_ SECRET PASSWORD PASSWD PASSPHRASE _KEY_ APIKEY ACCESSKEY PRIVATEKEY CREDENTIAL _AUTH_ _WEBHOOK";
/// The variables with these endings only look secret.
const HARMLESS_ENDINGS: &str = "_PUBLIC_KEY _PUBLISHABLE_KEY _TOKEN_LIMIT";

/// Whether a setting, a field or an option of this name holds a secret.
pub(super) fn is_secret_name(name: &[u8]) -> bool {
    ENDINGS.iter().any(|ending| ends_with(name, ending))
        || EXACT_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending.as_bytes()))
}

/// Whether an environment variable of this name holds a secret. Case is ignored.
pub fn is_secret_variable(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let ends_in = |endings: &str| endings.split(' ').any(|ending| name.ends_with(ending));
    let looks_secret = is_secret_name(name.as_bytes())
        || ends_in(VARIABLE_ENDINGS)
        || VARIABLE_PARTS.split(' ').any(|part| name.contains(part))
        // Bitwarden's and 1Password's unlocked vaults.
        || name == "BW_SESSION"
        || name.starts_with("OP_SESSION_");
    looks_secret && !ends_in(HARMLESS_ENDINGS) && !name.starts_with("GIT_CONFIG_KEY_")
}

/// As [`is_secret_variable`], for when a wrong yes breaks nothing: `OPENAIKEY` counts, and so does `MONKEY`.
pub fn may_be_secret_variable(name: &OsStr) -> bool {
    let ends_in = |ending| ends_with(name.as_encoded_bytes(), ending);
    is_secret_variable(name) || ends_in("key") || ends_in("headers")
}

/// Compares only letters and digits. `ending` is in lower case.
pub(super) fn ends_with(name: &[u8], ending: &str) -> bool {
    let mut letters = name.iter().rev().filter(|it| it.is_ascii_alphanumeric());
    (ending.bytes().rev()).all(|wanted| letters.next().map(u8::to_ascii_lowercase) == Some(wanted))
}
