//! Why an agent cannot be started as the user asked, or its hook cannot work.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "`{agent} {word}` hands the work to a daemon or a server that zapbox does not confine; \
         run {agent} without `{word}`"
    )]
    LeavesSession { agent: &'static str, word: String },
    /// The user's arguments or settings leave no way to start the agent, as its own folder explains.
    #[error("{0}")]
    Launch(String),
    #[error("zapbox has hooks for {known}; name one of those")]
    UnknownAgent { known: String },
    #[error("cannot read the hook's payload: {0}")]
    Payload(String),
    #[error("cannot edit {path:?}: {problem}\nNothing was changed. Correct the file and try again")]
    Settings { path: PathBuf, problem: String },
    #[error("an agent's settings cannot hold the path {0:?}, which is not UTF-8; rename it")]
    NotText(PathBuf),
    #[error("cannot write {path:?}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
}

impl Error {
    /// Fails if there is a `word` with which the agent would leave the session.
    pub(crate) fn if_leaving(agent: &'static str, word: Option<&str>) -> Result<(), Error> {
        match word.map(str::to_owned) {
            Some(word) => Err(Error::LeavesSession { agent, word }),
            None => Ok(()),
        }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Write {
            path: path.to_owned(),
            cause,
        }
    }
}
