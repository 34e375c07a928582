//! The names of the files that hold secret values.

use std::path::Path;
use std::sync::PoisonError;

use super::ReadGuard;

#[derive(Clone, Copy, PartialEq)]
pub enum SecretFile {
    /// A private key, if its content says so.
    Key,
    /// Settings by name and value.
    Values,
    /// The settings or the login of the session's agent.
    Agents,
}

/// A name may have more before one of these, and a suffix after it.
const VALUES: [&str; 11] = [
    ".env",
    ".envrc",
    ".flaskenv",
    ".dev.vars",
    ".secrets",
    ".npmrc",
    ".tfvars",
    "local.settings.json",
    "secrets.toml",
    "secrets.yml",
    "secrets.yaml",
];
/// These are written to be shared.
const SAMPLE_ENDS: [&str; 5] = [".example", ".sample", ".template", ".dist", ".pub"];
const SCRIPT_ENDS: [&str; 10] = [
    ".h", ".js", ".cjs", ".mjs", ".ts", ".tsx", ".py", ".go", ".rs", ".md",
];
const KEY_STARTS: [&str; 5] = [
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "service-account",
];
const KEY_ENDS: [&str; 9] = [
    ".pem",
    ".key",
    ".p8",
    ".ppk",
    ".p12",
    ".pfx",
    ".jks",
    "credentials.json",
    "-key.json",
];
/// An agent keeps settings and logins in these formats. A backup's name goes on after them.
const AGENTS_FORMATS: [&str; 6] = ["json", "jsonc", "toml", "yml", "yaml", "env"];
/// What packages bring is public.
pub const PACKAGES: [&str; 4] = ["node_modules", "site-packages", "dist-packages", "vendor"];

impl ReadGuard {
    /// By the path alone, so that nothing but a rename, which is judged, changes the answer.
    pub(super) fn kind_of(&self, path: &Path) -> Option<SecretFile> {
        let linked = self.linked.read().unwrap_or_else(PoisonError::into_inner);
        let of_link = (!linked.is_empty())
            .then(|| linked.get(path).copied())
            .flatten();
        drop(linked);
        if self.reading.masked.iter().any(|file| file == path) {
            return Some(SecretFile::Values);
        }
        let parts = path
            .file_name()?
            .as_encoded_bytes()
            .split(|byte| *byte == b'.');
        if (parts.skip(1)).any(|part| AGENTS_FORMATS.iter().any(|it| it.as_bytes() == part))
            && self.agent_state.has_own_file(path)
        {
            return Some(SecretFile::Agents);
        }
        let kind = kind_by_name(path).or(of_link)?;
        let below = path.strip_prefix(&self.scratch.project).unwrap_or(path);
        let is_exempt = (self.state.iter().chain([&self.home, &self.scratch.temp])).any(|it| path.starts_with(it))
            || below.iter().any(|name| PACKAGES.iter().any(|it| name == *it))
            || (self.reading.named.iter()).any(|file| file == path)
            // The system's and the toolchains' keys are samples for their tests.
            || (kind == SecretFile::Key && below.is_absolute() && self.reading.is_readable(path));
        (!is_exempt).then_some(kind)
    }
}

pub fn holds_values(path: &Path) -> bool {
    kind_by_name(path) == Some(SecretFile::Values)
}

/// About the same as patterns with `*`: the names that hold values, and those that do not after all.
pub fn value_patterns() -> [Vec<String>; 2] {
    let ending = |end: &&str| format!("*{end}");
    let names = VALUES.iter().map(ending).chain([".env.*".to_owned()]);
    [
        names.collect(),
        SAMPLE_ENDS.iter().chain(&SCRIPT_ENDS).map(ending).collect(),
    ]
}

fn kind_by_name(path: &Path) -> Option<SecretFile> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let ends_in = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let is_variant = |part: &&str| {
        let rest = name.rsplit_once(part).map(|(_, rest)| rest);
        rest.is_some_and(|it| it.is_empty() || it.starts_with(['.', '-', '_', '~', '#']))
    };
    if ends_in(&SAMPLE_ENDS) || ends_in(&SCRIPT_ENDS) {
        None
    } else if VALUES.iter().any(is_variant) {
        // Go's own settings have such a name.
        (name != "go.env").then_some(SecretFile::Values)
    } else {
        (ends_in(&KEY_ENDS) || KEY_STARTS.iter().any(|start| name.starts_with(start)))
            .then_some(SecretFile::Key)
    }
}
