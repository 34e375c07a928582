//! agentperm's `.agent-permissions.jsonc`.

use jsonc_parser::{JsonObject, JsonValue};
use zapbox_policy::UserTier;

use super::translate::{self, Rest, Rules};
use super::{ForeignRule, settings, strings, tiered, unreadable};

/// Terms that start so say how to read options, and demand none.
const HINTS: [&str; 3] = ["values(", "?-", "?{"];

pub fn entries(mut root: JsonObject) -> Vec<ForeignRule> {
    let entry = |tier, item: JsonValue| match item {
        JsonValue::String(text) => from_text(tier, &text),
        JsonValue::Object(object) => from_object(tier, object).unwrap_or_else(|| unreadable(tier)),
        _ => unreadable(tier),
    };
    let permissions = root.take_object("permissions");
    let mut entries = permissions.map_or_else(Vec::new, |permissions| tiered(permissions, entry));
    let why = "the sandbox, not a rule, decides what may be written";
    entries.extend(settings(&root, &["shell", "python"], why));
    entries
}

/// `{"tool", "command", "when"}`, `{"rule", ...}` or `{"RULE": {...}}`.
fn from_object(tier: UserTier, object: JsonObject) -> Option<ForeignRule> {
    let (mut entry, mut details) = if let Some(rule) = object.get_string("rule") {
        (from_text(tier, rule), object)
    } else if object.get("tool").is_some() {
        (with_option(tier, &object)?, object)
    } else {
        match (object.len(), object.into_iter().next()?) {
            (1, (rule, JsonValue::Object(details))) => (from_text(tier, &rule), details),
            _ => return None,
        }
    };
    entry.reason = details.take_string("reason").map(String::from);
    Some(entry)
}

/// Any of the programs, with any of the options.
fn with_option(tier: UserTier, object: &JsonObject) -> Option<ForeignRule> {
    object.get_string("tool").filter(|tool| *tool == "Bash")?;
    let programs = strings(object.get("command")?)?;
    let options = strings(object.get_object("when")?.get("hasOption")?)?;
    let written = format!("{} with {}", programs.join(" or "), options.join(" or "));
    let subject = match &programs[..] {
        [program] => program.clone(),
        _ => "*".to_owned(),
    };
    let rules = translate::commands(tier, &[programs, options]);
    Some(ForeignRule::new(&written, tier, &subject, rules))
}

fn from_text(tier: UserTier, written: &str) -> ForeignRule {
    let (subject, rules) = match translate::split_tool(written) {
        ("Bash" | "Shell" | "*", None) => ("*", Err(translate::EVERY_COMMAND)),
        ("Bash", Some(pattern)) => (translate::program(pattern), bash(tier, pattern)),
        ("Shell", Some(pattern)) => (translate::program(pattern), shell(tier, pattern)),
        ("Python", _) => ("", Err("zapbox does not read Python code")),
        (name, Some(glob)) if translate::takes_paths(name) => {
            (name, translate::whole_path_tool(tier, name, glob))
        }
        (name, specifier) => (name, translate::tool(tier, name, specifier)),
    };
    ForeignRule::new(written, tier, subject, rules)
}

fn bash(tier: UserTier, pattern: &str) -> Rules {
    let (words, rest) = match pattern.strip_suffix(":*") {
        Some(prefix) => (prefix, Rest::Any),
        None if pattern.ends_with(" **") => (pattern, Rest::Any),
        None => (pattern, Rest::Nothing),
    };
    let words: Vec<&str> = words.split_whitespace().collect();
    let has_star_inside = |word: &&str| word.contains('*') && word.contains(|c| c != '*');
    if tier == UserTier::Allow && words.iter().any(has_star_inside) {
        return Err("a `*` inside a word is a plain character there, and a wildcard here");
    }
    translate::command(tier, &words, rest)
}

fn shell(tier: UserTier, pattern: &str) -> Rules {
    let mut positions = Vec::new();
    for term in terms(pattern) {
        let set = term.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        let choices: Vec<&str> = match term {
            _ if term.starts_with('!') || term.starts_with("only(") => {
                return Err(translate::EXCEPTION);
            }
            _ if HINTS.iter().any(|hint| term.starts_with(hint)) => continue,
            "..." => vec!["**"],
            _ => set.map_or_else(|| vec![term], |set| set.split(',').map(str::trim).collect()),
        };
        if choices.iter().any(|it| it.contains(['{', '}', '[', '!'])) {
            return Err("it has a kind of wildcard that zapbox's rules lack");
        }
        positions.push(choices.into_iter().map(str::to_owned).collect());
    }
    translate::commands(tier, &positions)
}

/// Splits at the spaces outside brackets.
fn terms(pattern: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_gap = move |c: char| {
        match c {
            '{' | '(' => depth += 1,
            '}' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && c.is_whitespace()
    };
    pattern.split(is_gap).filter(|term| !term.is_empty())
}
