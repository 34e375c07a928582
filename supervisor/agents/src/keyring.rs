//! A login that an agent keeps where no session can read it, and the commands that read and replace it.

use std::path::Path;

use serde_json::Value;

use crate::UserEnv;

/// Set in a session whose agent must take its login from this file, since it has no keyring there.
pub const COPY_VARIABLE: &str = "ZAPBOX_LOGIN_COPY";

/// `security` reads no longer line, and `secret-tool` cuts a longer secret short.
const LONGEST_LINE: usize = 4000;
const LONGEST_SECRET: usize = 8191;

pub struct KeyringLogin {
    pub item: Item,
    pub form: Form,
}

/// How the agent takes the login when it has no keyring.
#[derive(Clone, Copy)]
pub enum Form {
    /// A variable, with the text at this JSON pointer in the item. An item that is not JSON is that text.
    Variable(&'static str, &'static str),
    File {
        /// In the agent's folder.
        name: &'static str,
        /// The variable that moves this file alone to another folder, if the agent has one.
        moved_by: Option<&'static str>,
        /// Makes the file from the item.
        convert: fn(Value) -> Value,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// All of its attributes, as names and values. A new secret with fewer would take them away.
    SecretService(Vec<String>),
    Keychain {
        service: String,
        account: String,
    },
    /// The arguments with which Node.js prints it, or replaces it with a standard input that is not empty.
    Script(Vec<String>),
}

/// The arguments of an item's program, and its standard input.
pub type Call = (Vec<String>, String);

impl Item {
    /// An item of the system's keyring, unless there is none. `more` are its other attributes on Linux,
    /// where the libraries differ in their `word` for an account.
    pub(crate) fn system(
        user: &UserEnv,
        service: &str,
        (word, account): (&str, &str),
        more: &[&str],
    ) -> Option<Item> {
        if cfg!(target_os = "macos") {
            let (service, account) = (service.into(), account.into());
            return Some(Item::Keychain { service, account });
        }
        let runtime = user.variable("XDG_RUNTIME_DIR").map(Path::new);
        let has_bus = user.has_variable(&["DBUS_SESSION_BUS_ADDRESS"])
            || runtime.is_some_and(|it| it.join("bus").exists());
        let attributes = [&["service", service, word, account], more].concat();
        has_bus.then(|| Item::SecretService(words(&attributes)))
    }

    pub fn program(&self) -> &'static str {
        match self {
            Item::SecretService(_) => "secret-tool",
            Item::Keychain { .. } => "security",
            Item::Script(_) => "node",
        }
    }

    pub fn read(&self) -> Call {
        let args = match self {
            Item::SecretService(attributes) => [&words(&["lookup", "--"])[..], attributes].concat(),
            Item::Keychain { service, account } => {
                words(&["find-generic-password", "-w", "-s", service, "-a", account])
            }
            Item::Script(args) => args.clone(),
        };
        (args, String::new())
    }

    /// `None` if the program would not take the secret whole.
    pub fn write(&self, secret: &str) -> Option<Call> {
        match self {
            Item::SecretService(attributes) => {
                let store = words(&["store", "--label", attributes.get(1)?, "--"]);
                (secret.len() <= LONGEST_SECRET)
                    .then(|| ([&store[..], attributes].concat(), secret.into()))
            }
            Item::Keychain { service, account } => {
                let secret = hex::encode(secret);
                let args = words(&[
                    "add-generic-password",
                    "-U",
                    "-s",
                    service,
                    "-a",
                    account,
                    "-X",
                    &secret,
                ]);
                let line = format!("\"{}\"\n", args.join("\" \""));
                // Other programs can see arguments, so those are the last resort.
                Some(match line.len() <= LONGEST_LINE {
                    true => (words(&["-i"]), line),
                    false => (args, String::new()),
                })
            }
            Item::Script(args) => Some((args.clone(), secret.into())),
        }
    }
}

pub(crate) fn words(texts: &[&str]) -> Vec<String> {
    texts.iter().copied().map(String::from).collect()
}
