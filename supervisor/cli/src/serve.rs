//! `zapbox serve`.

use clap::Args;
use zapbox_session::{Error, Folders, open_store, say};

#[derive(Args)]
#[command(after_help = "Examples:
  zapbox serve   # stays, so that /start works in the chat")]
pub struct Serve {
    /// Leave when no session needs the chat
    #[arg(long, hide = true)]
    when_needed: bool,
}

impl Serve {
    pub fn execute(&self) -> Result<u8, Error> {
        zapbox_session::trace_to_stderr()?;
        // For its error, which explains itself inside a session.
        open_store()?;
        let result = zapbox_chat::serve(&Folders::find()?.state, self.when_needed);
        Ok(result.map_err(say).is_err().into())
    }
}
