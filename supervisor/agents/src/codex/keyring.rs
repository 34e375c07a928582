//! Where Codex keeps its login when `cli_auth_credentials_store` says so.

use std::convert::identity;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::config::Config;
use crate::keyring::{Form, Item, KeyringLogin};
use crate::{LaunchContext, UserEnv};

const FILE: &str = "auth.json";

pub fn login(
    folder: &Path,
    owner: &UserEnv,
    config: &Config,
    context: &LaunchContext,
) -> Option<KeyringLogin> {
    let is_there = match config.text("cli_auth_credentials_store")? {
        "keyring" => true,
        // It removes the file once the keyring has the login.
        "auto" => !folder.join(FILE).exists(),
        _ => false,
    };
    if !is_there || context.has_token || !config.needs_openai_login() {
        return None;
    }
    let digest = Sha256::digest(folder.to_string_lossy().as_bytes());
    let account = format!("cli|{}", hex::encode(&digest[..8]));
    let more = ["target", "default", "application", "rust-keyring"];
    Some(KeyringLogin {
        item: Item::system(owner, "Codex Auth", ("username", &account), &more)?,
        form: Form::File {
            name: FILE,
            moved_by: None,
            convert: identity,
        },
    })
}
