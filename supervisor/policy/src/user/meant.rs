//! What an `ask` or `never` rule plainly means, where its text says something else.
//!
//! These readings are added to the written one, so none of them can weaken a rule.

use super::{Pattern, names, parse};
use crate::arguments::is_among;
use crate::glob::Glob;

/// Agents' tools, which must not be taken for the programs of the same name.
const TOOLS: &str = "Agent Glob Grep LS List Monitor Patch Shell Skill Task";

/// The other patterns that `text` stands for.
pub(super) fn patterns(text: &str) -> Vec<Pattern> {
    let written = parse::pattern(text).ok();
    let items = items(text).unwrap_or_else(|| vec![text]);
    let mut found = Vec::new();
    for spelling in items.into_iter().map(undecorated).flat_map(spellings) {
        let Ok(pattern) = parse::pattern(&spelling) else {
            continue;
        };
        let files = matches!(pattern, Pattern::Name(_)).then(|| as_file(&spelling));
        for pattern in files.into_iter().flatten().chain([pattern]) {
            if !found.contains(&pattern) && written.as_ref() != Some(&pattern) {
                found.push(pattern);
            }
        }
    }
    found
}

/// The rules in a list such as `git tag, npm publish`. `None` if the text is no list.
pub(super) fn items(text: &str) -> Option<Vec<&str>> {
    let split = |text| {
        let mut items = Vec::from_iter(str::split(text, [',', ';']).map(str::trim));
        items.retain(|item| !item.is_empty());
        let are_rules = items.iter().all(|item| parse::pattern(item).is_ok());
        (are_rules && text.contains([',', ';'])).then_some(items)
    };
    let mut items = split(text).or_else(|| split(in_bash(text)?))?;
    let is_phrase = |item: &&str| item.contains(' ');
    if items.first().is_some_and(is_phrase) {
        // In `git add, commit` a lone word may be a subcommand, and in `get pods,jobs` it is a value.
        if !text.contains(", ") && !text.contains(';') && !items.iter().all(is_phrase) {
            return None;
        }
        items.retain(|item| item.contains([' ', '/', '(', '.']));
    }
    Some(items)
}

fn in_bash(text: &str) -> Option<&str> {
    text.strip_prefix("Bash(")?.strip_suffix(')')
}

/// Without what comes along when a command is copied out of a page.
fn undecorated(text: &str) -> &str {
    let text = text.split_once(" # ").map_or(text, |(command, _)| command);
    let text = text.strip_prefix("$ ").unwrap_or(text).trim();
    let sentence = text.strip_suffix('.');
    let text = sentence
        .filter(|it| it.ends_with(|c: char| c.is_alphabetic() || c == '`'))
        .unwrap_or(text);
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    ['`', '"', '\'']
        .into_iter()
        .find_map(inside)
        .unwrap_or(text)
}

/// The text itself, `Read .env` as `Read(.env)`, and `Git Push` in lower case.
fn spellings(text: &str) -> Vec<String> {
    let mut all = vec![text.to_owned()];
    let (start, command, end) = match (in_bash(text), text.strip_prefix("cmd:")) {
        (Some(command), _) => ("Bash(", command, ")"),
        (_, Some(command)) => ("cmd:", command, ""),
        _ => ("", text, ""),
    };
    let mut words = Vec::from_iter(command.split_whitespace().map(str::to_owned));
    if let [tool, argument @ ..] = &words[..]
        && is_among(tool, "Bash Read Edit Write")
    {
        all.push(format!("{tool}({})", argument.join(" ")));
        return all;
    }
    let is_command = matches!(
        parse::pattern(text),
        Ok(Pattern::Command(_) | Pattern::Name(_))
    );
    let is_capital = |word: &String| word.starts_with(char::is_uppercase);
    if !is_command || is_among(text, TOOLS) || !words.iter().take(2).any(is_capital) {
        return all;
    }
    // One more word each time, since `HEAD` in `Git Push origin HEAD` is meant as it stands.
    for at in 0..words.len().min(8) {
        if words[at].starts_with("--") || !words[at].starts_with('-') {
            words[at] = words[at].to_lowercase();
            all.push(format!("{start}{}{end}", words.join(" ")));
        }
    }
    all
}

/// A bare name such as `.env` or `Makefile`, as a path. `python3.12` is only a program.
fn as_file(name: &str) -> Vec<Pattern> {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    let is_file = ending.is_some_and(|it| it.contains(char::is_alphabetic))
        || (name.starts_with(char::is_uppercase) && !is_among(name, TOOLS));
    match Glob::try_from(name.to_owned()) {
        Ok(glob) if is_file && names::suggests_secret(&glob.names) => {
            vec![Pattern::Read(glob.clone()), Pattern::Change(glob)]
        }
        Ok(glob) if is_file => vec![Pattern::Change(glob)],
        _ => Vec::new(),
    }
}
