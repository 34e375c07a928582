//! Where Claude Code keeps its login on macOS.

use std::convert::identity;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::FOLDER_VARIABLE;
use crate::UserEnv;
use crate::keyring::{Form, Item, KeyringLogin};

/// Moves the login's file, and its locks, out of the agent's folder.
const LOGIN_FOLDER_VARIABLE: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";

/// A subscription, and the key that a login to the Console makes.
pub fn logins(folder: &Path, owner: &UserEnv) -> Vec<KeyringLogin> {
    let usual = zapbox_base::paths::resolve(&owner.home.join(".claude"));
    let as_spelled = owner
        .variable(FOLDER_VARIABLE)
        .filter(|it| zapbox_base::paths::resolve(it.as_ref()) == folder);
    let moved = (owner.variable(LOGIN_FOLDER_VARIABLE).or(as_spelled))
        .or((folder != usual).then_some(folder.as_os_str()));
    let suffix = moved.filter(|it| !it.is_empty()).map(|it| {
        format!(
            "-{}",
            hex::encode(&Sha256::digest(it.as_encoded_bytes())[..4])
        )
    });
    let is_plain = |name: &&str| {
        name.bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
    };
    let account = owner
        .variable("USER")
        .and_then(|it| it.to_str())
        .filter(is_plain);
    let login = |kind: &str, form| KeyringLogin {
        item: Item::Keychain {
            service: format!("Claude Code{kind}{}", suffix.as_deref().unwrap_or_default()),
            account: account.unwrap_or("claude-code-user").into(),
        },
        form,
    };
    let file = Form::File {
        name: ".credentials.json",
        moved_by: Some(LOGIN_FOLDER_VARIABLE),
        convert: identity,
    };
    vec![
        login("", Form::Variable("ANTHROPIC_API_KEY", "")),
        login("-credentials", file),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_folder_has_items_of_its_own() {
        let variables = [("USER".into(), "me".into())];
        let owner = UserEnv::new(Path::new("/no-home"), &variables);
        for (folder, service) in [
            ("/no-home/.claude", "Claude Code-credentials"),
            ("/no-home/work", "Claude Code-credentials-4833bde0"),
        ] {
            let (args, _) = logins(folder.as_ref(), &owner)[1].item.read();
            assert_eq!(
                args,
                ["find-generic-password", "-w", "-s", service, "-a", "me"]
            );
        }
    }
}
