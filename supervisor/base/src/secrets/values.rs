//! The secret values in a file of settings, and what a program would use each for.

use std::collections::HashMap;
use std::ops::Range;

use super::assignments::{Assignment, assignments};
use super::names::ends_with;
use super::{find, has_digit, is_secret_setting, may_be_secret_variable, shapes};
use crate::Url;

/// Bundlers put the variables with these starts into the pages that they serve.
const PUBLIC: &str =
    "NEXT_PUBLIC_ VITE_ PUBLIC_ REACT_APP_ EXPO_PUBLIC_ NUXT_PUBLIC_ GATSBY_ VUE_APP_";
/// A value that is made of these words alone protects nothing.
const DEVELOPMENT: &str = "secret password pass passwd pwd changeme change me this please dev development \
    local test testing example sample dummy fake placeholder your my super key api token here insecure not \
    a so for only in production postgres mysql root admin guest user true false null none on off yes no \
    todo 0 1 123 1234 12345 123456";
/// How the names end under which a program keeps a key of its own, rather than a service's.
const OWN_KEYS: &str = "password passwd pass pwd passphrase encryptionkey masterkey keybase appkey \
    signingkey privatekey connectionstring salt mnemonic seedphrase";
/// A name with one of these ends says something about a secret.
const PROPERTIES: &str = "expiry expiration minutes seconds hours days ttl timeout length limit \
    prefix name type algorithm header file path dir enabled";
/// What looks random under a name with one of these ends is no secret.
const IDENTIFIERS: &str =
    "id ids sha hash commit version rev revision digest path dir publickey publishablekey";

/// What an agent has under a name with one of these ends, it gives to a program or a server.
const HANDED_ON: &str = "env environment environmentpolicy headers args command";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Public, or plainly for development.
    Harmless,
    /// It is sent to a service. A program starts without it.
    Service,
    /// The program cannot work with another: a remote database's password, or a key to its own data.
    Needed,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// Empty for a secret that is not assigned to a name.
    pub name: String,
    pub whole: Range<usize>,
    /// The parts of `whole` that are secret, such as the password in a URL.
    pub secrets: Vec<Range<usize>>,
    pub kind: Use,
}

/// In order, and none overlaps another.
pub fn values_in(text: &[u8]) -> Vec<Value> {
    let all = assignments(text);
    let by_name = HashMap::from_iter(
        all.iter()
            .map(|it| (it.name.as_str(), &text[it.value.clone()])),
    );
    let (mut values, mut done) = (Vec::new(), 0);
    let loose = |part: Range<usize>| {
        secrets_within(text, part).into_iter().map(|secret| Value {
            name: String::new(),
            whole: secret.clone(),
            secrets: vec![secret],
            kind: Use::Service,
        })
    };
    for assignment in &all {
        if let Some(value) = classify(text, assignment, &by_name) {
            values.extend(loose(done..value.whole.start));
            done = value.whole.end;
            values.push(value);
        }
    }
    values.extend(loose(done..text.len()));
    values
}

/// The secret in one text of an agent's own file, which is also full of ids, hashes and names of
/// variables. `label` is the name that stands next to it. With `is_login`, that name is known.
pub fn value_of_field(
    text: &[u8],
    field: &Assignment,
    label: &str,
    is_login: bool,
) -> Option<Value> {
    let (name, whole) = (field.name.clone(), field.value.clone());
    let value = String::from_utf8_lossy(&text[whole.clone()]);
    let is_reference = value.starts_with(['{', '$', '!'])
        || (value.contains('_') && !is_random(&value) && value == value.to_ascii_uppercase());
    let is_handed_on = (name.split('.')).any(|it| {
        HANDED_ON
            .split(' ')
            .any(|end| ends_with(it.as_bytes(), end))
    });
    let is_named = may_be_secret_variable(label.as_ref()) || ["access", "refresh"].contains(&label);
    let is_key = value.len() >= 12 && (is_login || (is_named && has_digit(value.as_bytes())));
    let secrets = match () {
        _ if is_reference => Vec::new(),
        _ if is_login && is_key && !is_for_development(value.as_bytes()) => vec![whole.clone()],
        _ if is_handed_on || value.contains("://") => {
            let labelled = Assignment {
                name: label.to_owned(),
                value: whole.clone(),
            };
            classify(text, &labelled, &HashMap::new())
                .filter(|it| it.kind != Use::Harmless)?
                .secrets
        }
        _ if is_key && !is_for_development(value.as_bytes()) && !is_path(&value) => {
            vec![whole.clone()]
        }
        _ => secrets_within(text, whole.clone()),
    };
    let kind = Use::Needed;
    (!secrets.is_empty()).then_some(Value {
        name,
        whole,
        secrets,
        kind,
    })
}

fn classify(text: &[u8], assignment: &Assignment, by_name: &HashMap<&str, &[u8]>) -> Option<Value> {
    let (name, whole) = (assignment.name.as_str(), assignment.value.clone());
    let value = String::from_utf8_lossy(&text[whole.clone()]);
    let name_ends_in =
        |endings: &str| (endings.split(' ')).any(|it| ends_with(name.as_bytes(), it));
    let url = Url::split(&value);
    let is_own_key = name_ends_in(OWN_KEYS) || name.to_ascii_lowercase().ends_with("_pw");
    let is_named = may_be_secret_variable(name.as_ref()) || is_secret_setting(name) || is_own_key;
    let is_word = |it: char| it.is_ascii_lowercase() || "_-:".contains(it);
    let is_setting = !is_random(&value)
        && (name_ends_in(PROPERTIES)
            || (!is_own_key && value.len() < 7 && value.parse::<u32>().is_ok())
            || (!is_own_key
                && name_ends_in("key")
                && !name_ends_in("secretkey apikey accesskey")
                && value.len() < 16
                && value.chars().all(is_word)));
    // In `${NAME:-default}` the value is the default.
    let default = value
        .strip_prefix("${")
        .and_then(|it| it.strip_suffix('}')?.split_once(":-"));
    let is_quoted = text[..whole.start].ends_with(b"'");

    let (secrets, kind) = if let Some(password) = password_in(text, &whole) {
        let kind = match &text[password.clone()] {
            _ if is_loopback(&url.host()) => Use::Harmless,
            password if is_for_development(password) => Use::Harmless,
            _ if url.is_web() => Use::Service,
            _ => Use::Needed,
        };
        let mut secrets = secrets_within(text, password.end + 1..whole.end);
        secrets.insert(0, password);
        (secrets, kind)
    } else if value.is_empty() || value.contains("-----BEGIN") {
        (secrets_within(text, whole.clone()), Use::Needed)
    } else if value.contains("://") {
        let mut secrets = secrets_within(text, whole.clone());
        if secrets.is_empty() && !name_ends_in(IDENTIFIERS) {
            secrets = keys_in_url(text, whole.clone(), is_named);
        }
        (secrets, Use::Service)
    } else if let Some((_, default)) = default.filter(|it| is_named && !it.1.contains('$'))
        && value.len() == whole.len()
        && !(is_path(default) || is_for_development(default.as_bytes()))
        && default.len() > 6
    {
        let default = whole.end - 1 - default.len()..whole.end - 1;
        (vec![default], Use::Service)
    } else if is_named
        && (is_setting || is_path(&value))
        && secrets_within(text, whole.clone()).is_empty()
    {
        (vec![whole.clone()], Use::Harmless)
    } else if is_named && (is_quoted || !is_variable(&value)) {
        let host = name
            .rsplit_once('_')
            .and_then(|(start, _)| by_name.get(format!("{start}_HOST").as_str()));
        let is_local = host.is_some_and(|host| is_loopback(&String::from_utf8_lossy(host)));
        let is_token = shapes::prefix_length(value.as_bytes()) > 0 && !value.starts_with("base64:");
        let kind = match () {
            _ if is_for_development(value.as_bytes()) || (is_local && !is_token) => Use::Harmless,
            _ if is_own_key && !is_token => Use::Needed,
            _ => Use::Service,
        };
        (vec![whole.clone()], kind)
    } else if is_random(&value)
        && !value.contains([' ', ':', '/', '$'])
        && !name_ends_in(IDENTIFIERS)
    {
        (vec![whole.clone()], Use::Service)
    } else {
        (secrets_within(text, whole.clone()), Use::Service)
    };
    let is_public = PUBLIC.split(' ').any(|start| name.starts_with(start));
    secrets.iter().any(|part| !part.is_empty()).then(|| Value {
        name: name.to_owned(),
        whole,
        secrets,
        kind: if is_public { Use::Harmless } else { kind },
    })
}

/// The password of the URL that `value` is, or its user name if that is a key.
fn password_in(text: &[u8], value: &Range<usize>) -> Option<Range<usize>> {
    let url = str::from_utf8(&text[value.clone()]).ok()?;
    let (scheme, rest) = url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(' '))?;
    // People leave `/`, `?` and `@` unescaped in a password.
    let (login, _) = rest.split(' ').next()?.rsplit_once('@')?;
    let start = match login.split_once(':') {
        Some((user, password)) if !user.contains('/') && !is_variable(password) => user.len() + 1,
        None if is_random(login) && !login.contains('/') => 0,
        _ => return None,
    };
    let before = value.start + scheme.len() + 3;
    Some(before + start..before + login.len())
}

/// A webhook or a node's address has its key in a part of its path or query.
fn keys_in_url(text: &[u8], url: Range<usize>, is_named: bool) -> Vec<Range<usize>> {
    let mut start = url.start;
    let parts = text[url].split(|byte| b"/?&=".contains(byte)).map(|part| {
        start += part.len() + 1;
        start - part.len() - 1..start - 1
    });
    let is_key = |part: &Range<usize>| {
        let part = &text[part.clone()];
        is_random(&String::from_utf8_lossy(part))
            || (is_named && part.len() >= 16 && has_digit(part))
    };
    // The scheme, nothing, and the host.
    parts.skip(3).filter(is_key).collect()
}

/// `$NAME`, `${...}` or `$(...)`, and not a password that starts with a dollar.
fn is_variable(value: &str) -> bool {
    value.strip_prefix('$').is_some_and(|rest| {
        let name = rest.split(['/', ':', '$']).next().unwrap_or_default();
        let is_letter = |it: char| it.is_ascii_alphabetic() || it == '_';
        rest.starts_with(['{', '('])
            || name.chars().all(is_letter)
            || (name.starts_with(is_letter) && name == name.to_ascii_uppercase())
    })
}

fn is_path(value: &str) -> bool {
    let has_ending = (value.rsplit_once('.'))
        .is_some_and(|(_, end)| end.len() < 5 && end.starts_with(char::is_lowercase));
    let is_absolute = value.starts_with('/') && value.rfind('/') > Some(0);
    ["~/", "./", "../"].iter().any(|it| value.starts_with(it))
        || (value.contains('/')
            && (is_absolute || has_ending)
            && !is_random(value)
            && !value.contains(['+', '=']))
}

/// What gives itself away, in order and with no overlap.
fn secrets_within(text: &[u8], part: Range<usize>) -> Vec<Range<usize>> {
    let mut found = find(&text[part.clone()], |value| !is_for_development(value));
    found.sort_by_key(|secret| secret.start);
    let mut secrets: Vec<Range<usize>> = Vec::new();
    for secret in found
        .into_iter()
        .map(|it| part.start + it.start..part.start + it.end)
    {
        match secrets.last_mut() {
            Some(last) if secret.start < last.end => last.end = last.end.max(secret.end),
            _ => secrets.push(secret),
        }
    }
    secrets
}

fn is_for_development(value: &[u8]) -> bool {
    let is_plain = |word: &[u8]| {
        word.iter().all(|byte| b"xX".contains(byte))
            || (DEVELOPMENT.split(' ')).any(|it| it.as_bytes().eq_ignore_ascii_case(word))
    };
    value.split(|byte| b"-_. <>".contains(byte)).all(is_plain)
}

fn is_random(value: &str) -> bool {
    let mut stretches = value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    stretches.any(|it| it.len() >= 20 && has_digit(it) && it.iter().any(u8::is_ascii_alphabetic))
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}
