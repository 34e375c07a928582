//! The shell commands by which an agent calls zapbox.

use std::path::Path;

use super::{INJECTED_VARIABLE, Silence};
use crate::{Error, Variable, variable};

/// Agents run the tool after a hook that crashed or is missing. Only status 2 with a reason stops them.
const OR_REFUSE: &str =
    "|| { echo 'zapbox: refused, because its hook failed; tell the user' >&2; exit 2; }";

/// Ends the command for a turn. An agent adds a hook's output to the prompt, and drops the prompt at status 2.
const TURN_ARGUMENTS: &str = "hook turn >/dev/null 2>&1 || true";

/// The command that `hook install` saves.
pub fn installed(agent: &str, zapbox: &Path) -> Result<String, Error> {
    hook_run(zapbox, agent)
}

/// Whether `command` is what `hook install` saves, for a zapbox at any path.
pub fn is_installed(agent: &str, command: &str) -> bool {
    command.ends_with(&format!("' hook run {agent} {OR_REFUSE}"))
        || command.ends_with(&format!("' {TURN_ARGUMENTS}"))
}

/// The command that `run` has the agent call before each tool.
pub fn injected(agent: &str, zapbox: &Path) -> Result<String, Error> {
    Ok(format!("{INJECTED_VARIABLE}= {}", hook_run(zapbox, agent)?))
}

/// The variable that has an installed hook stand back for the injected one.
pub fn injected_mark(agent: &str) -> Variable {
    variable(INJECTED_VARIABLE, agent)
}

/// The command that `run` has the agent call in place of its own prompt.
pub fn permission_request(agent: &str, zapbox: &Path, silence: Silence) -> Result<String, Error> {
    hook_run(zapbox, &format!("{agent} --silence {}", silence.name()))
}

fn hook_run(zapbox: &Path, arguments: &str) -> Result<String, Error> {
    let program = quoted(path_text(zapbox)?);
    Ok(format!("{program} hook run {arguments} {OR_REFUSE}"))
}

/// The command that an agent calls when it is given a prompt.
pub fn turn(zapbox: &Path) -> Result<String, Error> {
    Ok(format!("{} {TURN_ARGUMENTS}", quoted(path_text(zapbox)?)))
}

/// One word of a shell command.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Settings are JSON or TOML, which hold only text.
pub fn path_text(path: &Path) -> Result<&str, Error> {
    path.to_str().ok_or_else(|| Error::NotText(path.to_owned()))
}
