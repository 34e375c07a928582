//! Tokens that are known by their look, wherever they stand.

use std::ops::Range;

use super::{has_digit, is_word, skip};

/// Nothing but a token starts with one of these.
#[rustfmt::skip]
const SURE_PREFIXES: &[&str] = &[
    "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", // GitHub
    "glpat-", "sk-ant-", "sk-proj-", "sk_live_", "xoxb-", "xoxp-", "AKIA",
];
/// What the other tokens of well-known services start with. An ordinary name may start so too.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "sk-", // OpenAI and its imitators
    "glrt-", "gldt-", // GitLab
    "xoxa-", "xoxs-", "xapp-", // Slack
    "sk_test_", "rk_live_", "whsec_", // Stripe
    "AIza", "GOCSPX-", // Google
    "npm_", "pypi-", "rubygems_", "dckr_pat_", "hf_", // registries
    "dop_v1_", "shpat_", "lin_api_", "sntrys_", "tskey-", "gsk_", "xai-", "pplx-", "sbp_", "AGE-SECRET-KEY-",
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

/// A temporary key of AWS. Its lasting keys have a sure prefix.
fn is_aws(name: &[u8]) -> bool {
    name.starts_with(b"ASIA")
        && name.len() == 20
        && (name.iter()).all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn has_prefix(name: &[u8]) -> bool {
    // Something random has a long stretch with no joint. `npm_config_user_agent` has none.
    let may_be_random = |rest: &[u8]| {
        (rest.iter().any(u8::is_ascii_uppercase) && has_digit(rest)) || has_stretch(rest, 16)
    };
    after(SURE_PREFIXES, name).is_some() || after(PREFIXES, name).is_some_and(may_be_random)
}

/// Whether a token may as well be a name, such as `hf_Llama3_8B_finetune_results`. It is scrubbed
/// all the same, but a variable that names such a folder must not be withheld.
pub(super) fn may_be_name(token: &[u8]) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_turn = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric) && class(pair[0]) != class(pair[1])
    };
    after(SURE_PREFIXES, token).is_none()
        && after(PREFIXES, token).is_some_and(|rest| {
            !has_stretch(rest, SHORTEST) && rest.windows(2).filter(is_turn).count() < 8
        })
}

/// How much of a token only says what kind it is.
pub(super) fn prefix_length(token: &[u8]) -> usize {
    let known = [SURE_PREFIXES, PREFIXES, &["base64:"]];
    let rest = known.iter().find_map(|prefixes| after(prefixes, token));
    // A short one would be given away.
    rest.filter(|rest| rest.len() >= 8)
        .map_or(0, |rest| token.len() - rest.len())
}

fn after<'a>(prefixes: &[&str], name: &'a [u8]) -> Option<&'a [u8]> {
    (prefixes.iter()).find_map(|prefix| name.strip_prefix(prefix.as_bytes()))
}

fn has_stretch(text: &[u8], length: usize) -> bool {
    let mut stretches = text.split(|byte| !byte.is_ascii_alphanumeric());
    stretches.any(|stretch| stretch.len() >= length)
}
