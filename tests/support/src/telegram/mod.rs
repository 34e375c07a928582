//! A strict stand-in for Telegram's Bot API, on loopback, and the people who use it.
//!
//! ```no_run
//! use zapbox_test_support::Scratch;
//! use zapbox_test_support::telegram::{ChatKind, Telegram};
//!
//! let scratch = Scratch::new();
//! let telegram = Telegram::linked(&scratch, ChatKind::Private);
//! let session = scratch.sh("git commit --allow-empty -m x").spawn();
//! telegram.owner().tap(&telegram.probe(), "Approve");
//! session.finish().succeeds();
//! ```
//!
//! It follows the Bot API's description and its server's source, and has never been compared with
//! the live service. A request that no correct client makes (an unknown method or parameter, bad
//! markup, a text past its limit) is refused as Telegram would, and also fails the test at its end.

mod chat;
mod faults;
mod files;
pub mod html;
mod http;
mod messages;
mod methods;
mod observe;
mod people;
mod rate;
mod refusal;
mod schema;
mod setup;
mod updates;
mod world;

use std::path::PathBuf;
use std::sync::{Arc, MutexGuard};
use std::thread;

pub use chat::{Button, ChatKind, Message, Standing};
pub use faults::Fault;
pub use files::File;
pub use observe::Request;
pub use people::{OWNER, Person, STRANGER, Tap};
pub use world::{BOT, BOT_NAME};

use http::Server;
use world::{Shared, World};

/// One bot, and a chat that it shares with the owner. Make it after the [`crate::Scratch`].
pub struct Telegram {
    shared: Arc<Shared>,
    server: Server,
    /// The scratch folder whose `serve` processes end with this value.
    client: Option<PathBuf>,
}

impl Telegram {
    /// A Bot API for a client other than the binary. See also [`Self::new`] and [`Self::linked`].
    pub fn start(kind: ChatKind) -> Self {
        let shared = Arc::new(Shared::new(kind));
        Self {
            server: Server::start(Arc::clone(&shared)),
            shared,
            client: None,
        }
    }

    /// What `--api-url` takes.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    pub fn token(&self) -> String {
        self.world().token.clone()
    }

    /// The part of the token that must never be seen.
    pub fn secret(&self) -> String {
        self.token().replace(&format!("{BOT}:"), "")
    }

    /// The id of the first chat, which changes when it migrates.
    pub fn chat(&self) -> i64 {
        self.world().home
    }

    /// Puts the bot in one more group, and returns its id.
    pub fn add_group(&self, kind: ChatKind) -> i64 {
        self.world().add_chat(kind)
    }

    /// Returns the violations so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.world().violations)
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.shared.lock()
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        self.kill_serve();
        self.shared.change(|world| world.ended = true);
        self.server.refuse();
        if thread::panicking() {
            eprintln!("{}", self.transcript());
        } else {
            let violations = self.take_violations();
            assert!(violations.is_empty(), "bad requests: {violations:#?}");
        }
    }
}
