//! What the hooks of Codex and Claude Code have in common.

const GRANT: &str = r#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}"#;

/// A shell command that grants the permission request on its standard input. If the shell command
/// `exception` succeeds it stays silent, and the agent asks the user as usual.
pub fn grant_unless(exception: &str) -> String {
    format!("{exception} || printf %s '{GRANT}'")
}
