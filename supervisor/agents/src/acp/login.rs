//! Whether an agent has a login, as far as can be told without starting it.
//!
//! A login may be in a keychain or belong to another provider. So only the absence of every sign
//! of one counts, and in doubt the agent is started and speaks for itself.

use std::env;
use std::path::Path;

use zapbox_profiles::read_text;

use crate::hook::Agent;

/// Whether the agent with this profile name has no sign of a login. `None` if signs tell nothing.
/// `moved` is its folder, if the owner has overridden that.
pub fn is_logged_out(agent: &str, home: &Path, moved: Option<&Path>) -> Option<bool> {
    let agent = agent.parse::<Agent>().ok()?;
    let own = moved.map_or_else(|| agent.folder(home), Path::to_owned);
    let above = moved.unwrap_or(home);
    let has_sign = match agent {
        // Its adapter takes no key from the environment unless a provider's settings name it.
        Agent::Codex => {
            let signs = ["model_provider", "cli_auth_credentials_store"];
            own.join("auth.json").exists()
                || mentions(&own.join("config.toml"), &signs)
                || Path::new("/etc/codex").exists()
                || has_variable(&[
                    "CODEX_ACCESS_TOKEN",
                    "CODEX_CONFIG",
                    "DEFAULT_AUTH_REQUEST",
                    "MODEL_PROVIDER",
                ])
        }
        Agent::Claude => {
            // On macOS an account's secret is in the Keychain, which no session can open.
            let signs: &[&str] = if cfg!(target_os = "macos") {
                &["apiKeyHelper", "\"env\""]
            } else {
                &["apiKeyHelper", "\"env\"", "oauthAccount", "primaryApiKey"]
            };
            let files = [
                own.join("settings.json"),
                own.join(".claude.json"),
                above.join(".claude.json"),
            ];
            own.join(".credentials.json").exists()
                || files.iter().any(|file| mentions(file, signs))
                || home.join(".config/anthropic").exists()
                || Path::new("/etc/claude-code").exists()
                || has_variable(&["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_"])
        }
        Agent::Gemini => {
            mentions(
                &own.join("settings.json"),
                &["selectedType", "selectedAuthType"],
            ) || [own.join(".env"), home.join(".env")]
                .iter()
                .any(|file| file.exists())
                || Path::new("/etc/gemini-cli").exists()
                || has_variable(&["GEMINI_API_KEY", "GOOGLE_"])
        }
        // Some of its models need no login.
        Agent::Opencode => return None,
    };
    Some(!has_sign)
}

fn mentions(file: &Path, words: &[&str]) -> bool {
    read_text(file).is_ok_and(|text| words.iter().any(|word| text.contains(word)))
}

fn has_variable(starts: &[&str]) -> bool {
    env::vars_os().any(|(name, value)| {
        let name = name.as_encoded_bytes();
        !value.is_empty()
            && starts
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
    })
}
