//! Tokens that are known by their look, wherever they stand.

use std::ops::Range;

use super::{has_digit, is_word, skip};

/// What the tokens of well-known services start with.
const PREFIXES: [&str; 36] = [
    "sk-", // OpenAI, Anthropic and their imitators
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_", // GitHub
    "glpat-",
    "glrt-",
    "gldt-", // GitLab
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xapp-", // Slack
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_", // Stripe
    "AIza",
    "GOCSPX-", // Google
    "npm_",
    "pypi-",
    "rubygems_",
    "dckr_pat_",
    "hf_", // registries
    "dop_v1_",
    "shpat_",
    "lin_api_",
    "sntrys_",
    "tskey-",
    "gsk_",
    "xai-",
    "pplx-",
    "sbp_",
    "AGE-SECRET-KEY-",
];
const SHORTEST: usize = 20;

/// The token that starts in `word`, if one does.
pub(super) fn token(text: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    // A diff puts `-` in front of a line.
    let start = skip(text, word.start, |byte| byte == b'-');
    let name = &text[start..word.end];
    // Where the next part ends, if `joint` and at least `least` more bytes follow `at`.
    let part = |at: usize, joint: u8, least: usize| {
        let end = (text.get(at) == Some(&joint)).then(|| skip(text, at + 1, is_word));
        end.filter(|end| end - at > least)
    };
    let end = match name {
        // A JSON web token. An encrypted one has five parts, which may be empty.
        [b'e', b'y', b'J', ..] => {
            part(part(word.end, b'.', 0)?, b'.', 8)?;
            let end = skip(text, word.end, |byte| is_word(byte) || byte == b'.');
            end - usize::from(text[end - 1] == b'.')
        }
        b"ya29" | b"hvs" => part(word.end, b'.', SHORTEST)?,
        b"SG" => part(part(word.end, b'.', SHORTEST)?, b'.', SHORTEST)?,
        // A Telegram bot's id, which is no secret, and its key.
        [.., b'0'..=b'9'] if text[word.end..].starts_with(b":AA") => {
            return Some(word.end + 1..part(word.end, b':', 30)?);
        }
        b"hooks" if text[word.end..].starts_with(SLACK) => {
            let path = word.end + SLACK.len();
            let end = skip(text, path, |byte| is_word(byte) || byte == b'/');
            return (end - path >= SHORTEST).then_some(path..end);
        }
        _ if name.len() >= SHORTEST && (is_aws(name) || has_prefix(name)) => word.end,
        _ => return None,
    };
    Some(start..end)
}

const SLACK: &[u8] = b".slack.com/services/";

fn is_aws(name: &[u8]) -> bool {
    (name.starts_with(b"AKIA") || name.starts_with(b"ASIA"))
        && name.len() == 20
        && (name.iter()).all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn has_prefix(name: &[u8]) -> bool {
    let mut rests = (PREFIXES.iter()).filter_map(|prefix| name.strip_prefix(prefix.as_bytes()));
    // Something random has a long stretch with no joint. `npm_config_user_agent` has none.
    rests.next().is_some_and(|rest| {
        let is_mixed = rest.iter().any(u8::is_ascii_uppercase);
        let mut stretches = rest.split(|byte| !byte.is_ascii_alphanumeric());
        (is_mixed && has_digit(rest)) || stretches.any(|stretch| stretch.len() >= 16)
    })
}
