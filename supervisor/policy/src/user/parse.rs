//! Reads the text of a rule.

use zapbox_base::Shown;

use super::Pattern;
use super::command::CommandRule;
use crate::glob::Glob;
use crate::rule_error::{LONGEST_RULE, RuleError};

/// How other tools spell an exception.
pub const EXCEPTIONS: [&str; 5] = ["!", "-", "allow:", "not:", "except:"];

/// Bare names that are never a program's.
const TOOLS: [&str; 5] = ["Bash", "Read", "Edit", "Write", "WebFetch"];

pub(super) fn pattern(text: &str) -> Result<Pattern, RuleError> {
    if text.len() > LONGEST_RULE {
        return Err(RuleError::TooLong);
    }
    if !text.chars().all(|c| c == '\t' || Shown::is_visible(c)) {
        return Err(RuleError::Invisible);
    }
    let text = checked(text)?;
    let name_end = text.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let (name, rest) = text.split_at(name_end.unwrap_or(text.len()));
    if let Some(rest) = rest.strip_prefix('(') {
        return tool(name, rest.strip_suffix(')').ok_or(RuleError::Unclosed)?);
    }
    if let Some(rest) = rest.strip_prefix(':').filter(|rest| *rest != "*") {
        return match name.to_lowercase().as_str() {
            "cmd" => command(rest, false),
            "path" => glob(rest).map(Pattern::Change),
            _ => Err(RuleError::Prefix(name.to_owned())),
        };
    }
    match text {
        _ if text.contains([' ', '\t']) || text.ends_with(":*") => command(text, false),
        _ if text.starts_with("mcp__") => Ok(mcp(text)),
        _ if TOOLS.contains(&text) => Ok(Pattern::Tool(text.to_owned())),
        _ if text.contains(['/', '*']) => glob(text).map(Pattern::Change),
        _ => CommandRule::parse(text, false).map(Pattern::Name),
    }
}

fn checked(text: &str) -> Result<&str, RuleError> {
    let text = text.trim();
    let lower = text.to_lowercase();
    match EXCEPTIONS.into_iter().find(|it| lower.starts_with(it)) {
        Some(start) => Err(RuleError::Exception(start)),
        None if text.is_empty() => Err(RuleError::Empty),
        None => Ok(text),
    }
}

fn tool(name: &str, argument: &str) -> Result<Pattern, RuleError> {
    match (name, argument.trim()) {
        ("", _) => Err(RuleError::Program),
        (_, "*") => Ok(Pattern::Tool(name.to_owned())),
        ("Bash", argument) => command(argument, true),
        ("Read", path) => glob(path).map(Pattern::Read),
        ("Edit" | "Write" | "MultiEdit" | "NotebookEdit", path) => glob(path).map(Pattern::Change),
        ("WebFetch", argument) => {
            let host = argument.strip_prefix("domain:").unwrap_or_default();
            let host = host.trim().trim_end_matches('.');
            let is_host = !host.is_empty() && !host.contains(['/', ':', '@', ' ']);
            is_host
                .then(|| Pattern::Domain(host.to_lowercase()))
                .ok_or(RuleError::Domain)
        }
        _ => Err(RuleError::ToolArgument(name.to_owned())),
    }
}

/// `mcp__db` names a server, and so all of its tools.
fn mcp(name: &str) -> Pattern {
    let is_server = name.matches("__").count() == 1 && !name.contains('*');
    Pattern::Tool(format!("{name}{}", if is_server { "__*" } else { "" }))
}

/// In `Bash(...)`, a command is exact unless it ends in a wildcard.
fn command(text: &str, in_bash: bool) -> Result<Pattern, RuleError> {
    let text = checked(text)?;
    let prefix = text
        .strip_suffix(":*")
        .or(text.strip_suffix(" *").filter(|_| in_bash));
    let is_exact = in_bash && !text.ends_with('*');
    CommandRule::parse(prefix.unwrap_or(text), is_exact).map(Pattern::Command)
}

fn glob(text: &str) -> Result<Glob, RuleError> {
    Glob::try_from(checked(text)?.to_owned())
}
