//! Why an agent cannot be started as the user asked, or its hook cannot work.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "`{agent} {word}` hands the work to a daemon or a server that zapbox does not confine; \
         run {agent} without `{word}`"
    )]
    LeavesSession { agent: &'static str, word: String },
    #[error(
        "Codex's read-only mode relies on its own sandbox, which cannot start inside zapbox's; \
         drop the option, or use `zapbox run --no-sandbox codex`"
    )]
    ReadOnlyCodex,
    #[error("zapbox needs its hook in Codex; run codex without `--disable hooks`")]
    CodexWithoutHooks,
    #[error(
        "cannot add zapbox's hook to those given with `-c`: `{key}` must be {expected} in TOML"
    )]
    CodexHooks { key: String, expected: &'static str },
    #[error("cannot use Claude Code's `--settings` {origin}: {cause}")]
    ClaudeSettings { origin: String, cause: String },
    #[error(
        "OPENCODE_CONFIG_CONTENT must be a JSON object, with a list as its `plugin`; correct or unset it"
    )]
    OpencodeConfig,
    #[error("zapbox has hooks for claude, codex, gemini and opencode; name one of those")]
    UnknownAgent,
    #[error("cannot read the hook's payload: {0}")]
    Payload(String),
    #[error("cannot edit {path:?}: {problem}\nNothing was changed. Correct the file and try again")]
    Settings { path: PathBuf, problem: String },
    #[error("an agent's settings cannot hold the path {0:?}, which is not UTF-8; rename it")]
    NotText(PathBuf),
    #[error("cannot write {path:?}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
}
