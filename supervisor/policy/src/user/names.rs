//! What the names in a path rule say about its purpose.

use crate::wildcard;

const SECRETS: &str = ".env* *.env *secret* *credential* *password* *token* *.pem *.key *.p12 *.pfx
    *.keystore *.tfvars id_* .ssh .aws .gnupg .kube .netrc .npmrc .pypirc";

/// Tools cannot work without these, and an agent is kept out of them to save its attention.
const WORKING_FILES: &str = ".git node_modules vendor target build dist out coverage .next .nuxt
    .cache .gradle .venv venv __pycache__ *.pyc *.map *.min.js *.min.css *.lock *.lockb go.sum
    package-lock.json pnpm-lock.yaml";

/// Whether any name in this path suggests a secret.
pub(super) fn suggests_secret<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    names.into_iter().any(|name| is_among(name, SECRETS))
}

/// Whether the path is all of something that tools make and read, and no single file inside that.
pub(super) fn is_working_file(names: &[String]) -> bool {
    let last = names
        .iter()
        .rfind(|name| !matches!(name.as_str(), "*" | "**"));
    last.is_some_and(|name| is_among(name, WORKING_FILES))
}

fn is_among(name: &str, patterns: &str) -> bool {
    let name = name.to_lowercase();
    (patterns.split_whitespace()).any(|pattern| wildcard::fits(pattern, &name))
}
