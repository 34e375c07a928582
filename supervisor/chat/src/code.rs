//! Link codes: whoever sends one to the bot becomes its owner.

use std::time::Duration;
use std::{fmt, thread};

use zapbox_store::Store;

use crate::tables::{ChatLink, chat_link, link_code};
use crate::{Error, step};

pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// Crockford's base 32, which leaves out the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// 80 bits. That is beyond any number of guessers, so guesses need only be limited for each
/// sender, and no stranger's guesses count against the owner.
const LENGTH: usize = 16;

pub struct Code(pub(crate) String);

impl Code {
    /// Makes a code that replaces any earlier one. The store keeps only its hash.
    pub fn issue(store: &Store) -> Result<Code, Error> {
        let mut random = [0; LENGTH];
        getrandom::fill(&mut random).map_err(|it| step("make a random code")(it.into()))?;
        let letters = random.map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
        let code = Code(letters.iter().collect());
        if !link_code::set(store, &code.0, store.now() + LIFETIME)? {
            return Err(Error::NotConnected);
        }
        Ok(code)
    }

    /// A code as somebody typed it: case, spaces, dashes and look-alikes do not matter.
    pub fn typed(text: &str) -> Code {
        let letters = text.chars().filter(|c| c.is_alphanumeric());
        let plain = letters.map(|c| match c.to_ascii_uppercase() {
            'O' => '0',
            'I' | 'L' => '1',
            other => other,
        });
        Code(plain.collect())
    }
}

/// Waits until the present code is used. `serve` receives it, so that there is only one poller.
pub fn wait_for_link(folders: &zapbox_base::Folders, store: &Store) -> Result<ChatLink, Error> {
    let read = || chat_link::get(store)?.ok_or(Error::NotConnected);
    let ours = read()?.code_expires;
    let mut starter = zapbox_session::ServeStarter::default();
    loop {
        let link = read()?;
        if link.code_expires.is_none() && link.binding.is_some() {
            return Ok(link);
        }
        if link.code_expires != ours {
            return Err(Error::CodeReplaced);
        }
        if !link.awaits_code {
            return Err(Error::CodeExpired);
        }
        let started = starter.ensure(folders, store);
        started.map_err(step("start `zapbox serve`"))?;
        thread::sleep(LOOK_AGAIN);
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
