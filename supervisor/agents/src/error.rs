//! Why an agent cannot be started as the user asked.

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
    #[error(
        "cannot add zapbox's hook to those given with `-c`: `{key}` must be {expected} in TOML"
    )]
    CodexHooks { key: String, expected: &'static str },
    #[error("cannot use Claude Code's `--settings` {origin}: {cause}")]
    ClaudeSettings { origin: String, cause: String },
    #[error("cannot write {path:?}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
}
