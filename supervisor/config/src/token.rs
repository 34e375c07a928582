//! Agents' long-lived tokens. They are files in the state folder, which no session can read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;

use zapbox_base::Folders;
use zapbox_base::paths::entries;

use crate::{Error, PRIVATE, make_private_folder, replace, step};

/// The scrubber passes over shorter values, which would match ordinary text.
const SHORTEST: usize = 8;
const LONGEST: usize = 8192;

/// It has neither `Debug` nor `Display`, so it cannot slip into a message.
pub struct Token(String);

impl Token {
    /// Reads a token as people paste or save it. No error repeats the input.
    pub fn read(source: impl Read) -> Result<Token, Error> {
        let mut bytes = Vec::new();
        let mut source = source.take(LONGEST as u64 + 1);
        (source.read_to_end(&mut bytes)).map_err(step("read the token"))?;
        let refused = |problem: &str| Err(Error::Setting(problem.to_owned()));
        if bytes.len() > LONGEST {
            return refused("the token is longer than the limit of 8 KiB; give only the token");
        }
        let text = match crate::file::decode(bytes) {
            Ok(text) => text,
            Err(problem) => return refused(&format!("cannot read the token: {problem}")),
        };
        match text.trim() {
            "" => refused(
                "no token was given on standard input; for the agent's own login, run this in a terminal",
            ),
            text if text.len() < SHORTEST || !text.bytes().all(|it| it.is_ascii_graphic()) => {
                refused("that is not a token, which is one word of at least 8 ASCII characters")
            }
            text => Ok(Token(text.to_owned())),
        }
    }

    /// A damaged file is an error: the agent would otherwise run under some other login.
    pub fn load(folders: &Folders, agent: &str) -> Result<Option<Token>, Error> {
        let token = match fs::File::open(file(folders, agent)) {
            Err(cause) if is_absent(&cause) => return Ok(None),
            opened => opened.map_err(step("open it")).and_then(Token::read),
        };
        token.map(Some).map_err(|_| {
            Error::Setting(format!(
                "{agent}'s stored token is unreadable; `zapbox auth logout {agent}` removes it"
            ))
        })
    }

    pub fn save(&self, folders: &Folders, agent: &str) -> io::Result<()> {
        make_private_folder(&folder(folders))?;
        replace(&file(folders, agent), self.0.as_bytes(), PRIVATE)
    }

    /// For the agent's environment and the scrubber, and nothing else.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// Whether there was one.
pub fn remove(folders: &Folders, agent: &str) -> io::Result<bool> {
    match fs::remove_file(file(folders, agent)) {
        Err(cause) if is_absent(&cause) => Ok(false),
        removed => removed.map(|()| true),
    }
}

/// Every token that can be read, by its agent's name.
pub fn all(folders: &Folders) -> BTreeMap<String, Token> {
    let names = entries(&folder(folders))
        .into_iter()
        .flat_map(OsString::into_string);
    names
        .filter_map(|agent| Some((agent.clone(), Token::load(folders, &agent).ok()??)))
        .collect()
}

fn is_absent(cause: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(cause.kind(), NotFound | NotADirectory)
}

fn folder(folders: &Folders) -> PathBuf {
    folders.state.join("tokens")
}

/// `agent` is a profile's name, and so a file's.
fn file(folders: &Folders, agent: &str) -> PathBuf {
    folder(folders).join(agent)
}
