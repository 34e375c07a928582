//! `zapbox serve`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use zapbox_base::Context;
use zapbox_chat::telegram::DEFAULT_API_URL;
use zapbox_session::{diagnostics, open_store};

use crate::Error;
use crate::out::say;

#[derive(Args)]
#[command(after_help = "Examples:
  zapbox serve   # stays, so that /start works in the chat
  zapbox serve --token-file /run/secrets/telegram-token")]
pub struct Serve {
    /// Connect the bot whose token is in this file, and print a link code if no chat is linked
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// The Bot API server for --token-file, if you run your own
    #[arg(long, value_name = "URL", default_value = DEFAULT_API_URL, requires = "token_file")]
    api_url: String,
    /// Leave when no session needs the chat
    #[arg(long, hide = true)]
    when_needed: bool,
}

impl Serve {
    pub fn execute(&self, context: &Context) -> Result<u8, Error> {
        let level = diagnostics::tracing_level(&context.env)?;
        diagnostics::trace_to(level, &context.clock, |line| {
            drop(io::stderr().write_all(line.as_bytes()))
        });
        // For its error, which explains itself inside a session.
        let store = open_store(context)?;
        if let Some(path) = &self.token_file {
            crate::medium::connect_from_file(context, &store, &self.api_url, path)?;
        }
        zapbox_chat::serve(context, &store, self.when_needed, |line| say(line))?;
        Ok(0)
    }
}
