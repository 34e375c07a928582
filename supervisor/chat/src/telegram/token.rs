//! The bot's token. Whoever has it can read the probes and speak as the bot.

use std::io::{self, Read};

/// The Bot API refuses a longer token.
const LONGEST: usize = 80;
const LONGEST_INPUT: usize = 4096;

/// It has neither `Debug` nor `Display`, so it cannot slip into a message.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

/// None of these repeats the input, which may be most of a real token.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error(
        "no token was given; make a bot with @BotFather, then paste its token or send it on stdin"
    )]
    Empty,
    #[error(
        "that is not a bot token; give only the token from @BotFather, which is digits, a colon and letters"
    )]
    Malformed,
    #[error("the token is not UTF-8 text; if it comes from a file, save that as UTF-8")]
    NotText,
    #[error("cannot read the token: {0}")]
    Unreadable(#[from] io::Error),
}

impl Token {
    /// Reads a token as people paste or save it: with space around it, a byte order mark, or the
    /// `bot` that precedes it in a URL.
    pub fn parse(text: &str) -> Result<Token, TokenError> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if text.is_empty() {
            return Err(TokenError::Empty);
        }
        let text = match text.split_at_checked(3) {
            Some((prefix, rest)) if prefix.eq_ignore_ascii_case("bot") => rest.trim_start(),
            _ => text,
        };
        let (id, secret) = text.split_once(':').ok_or(TokenError::Malformed)?;
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit());
        // The token becomes part of a URL's path, where no other character is safe.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let is_secret = !secret.is_empty() && secret.bytes().all(is_plain);
        if is_id && is_secret && text.len() <= LONGEST {
            Ok(Token(text.to_owned()))
        } else {
            Err(TokenError::Malformed)
        }
    }

    pub fn read(source: impl Read) -> Result<Token, TokenError> {
        let mut bytes = Vec::new();
        (source.take(LONGEST_INPUT as u64 + 1)).read_to_end(&mut bytes)?;
        if bytes.len() > LONGEST_INPUT {
            return Err(TokenError::Malformed);
        }
        Token::parse(str::from_utf8(&bytes).map_err(|_| TokenError::NotText)?)
    }

    /// For a request's path and the token's file, and nothing else.
    pub(super) fn expose(&self) -> &str {
        &self.0
    }

    /// Takes the secret out of text that came from elsewhere.
    pub(super) fn redact(&self, text: &str) -> String {
        let secret = self.0.split_once(':').map_or(&*self.0, |parts| parts.1);
        text.replace(secret, "<token>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_accepted_token_can_change_the_shape_of_a_url() {
        const PIECES: [&str; 16] = [
            "12", "7", ":", ":", "aB", "_-", "bot", " ", "\r\n", "/", "..", "?", "#", "%", "é",
            "\u{feff}",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..6))
                .map(|_| PIECES[random.usize(..PIECES.len())])
                .collect();
            let Ok(token) = Token::parse(&text) else {
                continue;
            };
            accepted += 1;
            let path = format!("/bot{}/getMe", token.expose());
            let url = reqwest::Url::parse(&format!("https://host{path}")).unwrap();
            assert_eq!(url.path(), path, "{text:?}");
            assert_eq!(path.matches('/').count(), 2, "{text:?}");
        }
        assert!(accepted > 20, "{accepted}");
    }
}
