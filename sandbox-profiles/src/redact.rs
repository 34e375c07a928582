//! Recognising credentials in text.

/// How well-known services begin their tokens.
const TOKEN_PREFIXES: [&str; 12] = [
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-ant-",
    "sk-proj-",
    "sk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
];
const SHORTEST_TOKEN: usize = 20;

/// How the names of settings that hold a credential end.
const SECRET_ENDINGS: [&str; 11] = [
    "token",
    "password",
    "passwd",
    "smtppass",
    "passphrase",
    "secret",
    "_auth",
    "apikey",
    "api-key",
    "api_key",
    "secret-key",
];

/// Removes the password from every URL in `text`. Over HTTP the user name goes
/// too, because it is often a token.
pub fn without_url_passwords(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        clean.push_str(before);
        clean.push_str("://");
        let end = after
            .find(|c: char| c == '/' || c == '"' || c.is_whitespace())
            .unwrap_or(after.len());
        rest = after;
        if let Some(at) = after[..end].rfind('@') {
            rest = &after[at + 1..];
            if !ends_with(before, "http") && !ends_with(before, "https") {
                clean.extend(after[..at].split(':').next());
                clean.push('@');
            }
        }
    }
    clean + rest
}

/// Whether a value gives itself away as a credential, whatever it is called.
pub fn holds_token(value: &str) -> bool {
    let is_token = |word: &str| {
        word.len() >= SHORTEST_TOKEN && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    };
    let lower = value.to_ascii_lowercase();
    [
        "private key-----",
        "private key block-----",
        "authorization:",
        "password=",
        "token=",
    ]
    .iter()
    .any(|sign| {
        // `password=$VARIABLE` only says where one is.
        lower
            .split(sign)
            .skip(1)
            .any(|after| !after.trim_start_matches(['"', '\'']).starts_with('$'))
    }) || value
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')
        .any(is_token)
}

/// Whether a setting of this name holds a credential.
pub fn is_secret_setting(name: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| ends_with(name, ending))
}

/// Whether a setting is a proxy with a login but no scheme, `user:password@host`, which is no URL.
pub fn is_proxy_login(name: &str, value: &str) -> bool {
    ends_with(name.trim(), "proxy") && value.contains('@') && !value.contains("://")
}

/// A rough test for a file in any syntax, or a comment. It errs towards yes.
pub fn mentions_credentials(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    words.any(|word| is_secret_setting(word) || word == "npmAuthIdent")
        || holds_token(text)
        || without_url_passwords(text) != text
}

fn ends_with(text: &str, ending: &str) -> bool {
    text.as_bytes()[text.len().saturating_sub(ending.len())..]
        .eq_ignore_ascii_case(ending.as_bytes())
}
