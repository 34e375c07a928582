//! Codex's `.rules` files: calls of `prefix_rule`.

use toml_edit::Value;
use zapbox_policy::UserTier;

use super::starlark::{self, Call};
use super::{ForeignRule, translate};

pub fn entries(text: &str) -> Result<Vec<ForeignRule>, String> {
    let entry = |statement: starlark::Statement| {
        let written = Vec::from_iter(statement.text.split_whitespace()).join(" ");
        let call = statement.call.as_ref();
        if call.is_some_and(|call| call.function != "prefix_rule") {
            return ForeignRule::setting(&written, "only prefix_rule is read");
        }
        // What cannot be read may restrict anything.
        call.and_then(|call| prefix_rule(call, &written))
            .unwrap_or_else(|| {
                let why = "only a prefix_rule of plain strings and lists is read; no code is run";
                ForeignRule::new(&written, UserTier::Ask, "*", Err(why))
            })
    };
    Ok(starlark::statements(text)?.into_iter().map(entry).collect())
}

fn prefix_rule(call: &Call, written: &str) -> Option<ForeignRule> {
    let parameters = ["pattern", "decision", "justification", "match", "not_match"];
    let mut names = call.arguments.iter().filter_map(|(name, _)| *name);
    if names.any(|name| !parameters.contains(&name)) {
        return None;
    }
    let argument = |name, position: Option<usize>| {
        let named = call
            .arguments
            .iter()
            .find(|(given, _)| *given == Some(name));
        let placed = || {
            call.arguments
                .get(position?)
                .filter(|(given, _)| given.is_none())
        };
        named.or_else(placed).map(|(_, value)| value)
    };
    let tier = match argument("decision", Some(1)) {
        None => UserTier::Allow,
        Some(decision) => translate::tier(decision.as_str()?)?,
    };
    let text = |word: &Value| word.as_str().map(str::to_owned);
    let choices = |position: &Value| match position.as_array() {
        Some(words) => words.iter().map(text).collect(),
        None => Some(vec![text(position)?]),
    };
    let pattern = argument("pattern", Some(0))?.as_array()?;
    let positions: Vec<Vec<String>> = pattern.iter().map(choices).collect::<Option<_>>()?;
    let subject = match &positions.first()?[..] {
        [program] => translate::program(program),
        _ => "*",
    };
    let has_wildcard = (positions.iter().flatten()).any(|word| word.contains(['*', '?', '[']));
    let rules = if has_wildcard && tier == UserTier::Allow {
        Err("a `*` or `?` is a plain character there, and a wildcard here")
    } else {
        translate::commands(tier, &positions)
    };
    let mut entry = ForeignRule::new(written, tier, subject, rules);
    entry.reason = argument("justification", None).and_then(text);
    Some(entry)
}
