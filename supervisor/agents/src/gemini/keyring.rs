//! Where Gemini CLI keeps a key that was typed in, and an account if it is told to encrypt that:
//! in the system's keyring, else in a file that anyone who can read it can decrypt.

use std::path::Path;

use serde_json::{Value, json};

use crate::keyring::{Form, Item, KeyringLogin, words};
use crate::{LaunchContext, UserEnv, files};

pub const ENCRYPT_VARIABLE: &str = "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE";
const KEY_VARIABLE: &str = "GEMINI_API_KEY";

pub fn logins(folder: &Path, owner: &UserEnv, context: &LaunchContext) -> Vec<KeyringLogin> {
    let is_true = |name| owner.variable(name).is_some_and(|it| it == "true");
    let has_key = || {
        let folders = context.cwd.ancestors().chain([owner.home]);
        let dotenvs = folders.flat_map(|it| [it.join(".gemini/.env"), it.join(".env")]);
        context
            .variable(KEY_VARIABLE)
            .is_some_and(|it| !it.is_empty())
            || (dotenvs.chain([folder.join(".env")]))
                .any(|it| files::mentions(&it, &[KEY_VARIABLE]))
    };
    let settings = files::json(&folder.join("settings.json"));
    let (service, account, form) = match settings["security"]["auth"]["selectedType"].as_str() {
        Some("gemini-api-key") if !has_key() => (
            "gemini-cli-api-key",
            "default-api-key",
            Form::Variable(KEY_VARIABLE, "/token/accessToken"),
        ),
        Some("oauth-personal") if is_true(ENCRYPT_VARIABLE) => (
            "gemini-cli-oauth",
            "main-account",
            Form::File {
                name: "oauth_creds.json",
                moved_by: None,
                convert: as_plain_file,
            },
        ),
        _ => return Vec::new(),
    };
    let schema = ["xdg:schema", "org.freedesktop.Secret.Generic"];
    let system = Item::system(owner, service, ("account", account), &schema);
    let file = folder.join("gemini-credentials.json");
    let script = file.to_str().filter(|_| file.exists()).map(|file| {
        Item::Script(words(&[
            "-e",
            include_str!("credentials.js"),
            file,
            service,
            account,
        ]))
    });
    let items = system
        .filter(|_| !is_true("GEMINI_FORCE_FILE_STORAGE"))
        .into_iter()
        .chain(script);
    items.map(|item| KeyringLogin { item, form }).collect()
}

fn as_plain_file(item: Value) -> Value {
    let token = &item["token"];
    json!({
        "access_token": token["accessToken"],
        "refresh_token": token["refreshToken"],
        "token_type": token["tokenType"],
        "expiry_date": token["expiresAt"],
    })
}
