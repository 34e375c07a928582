//! Codex's `.rules` files: calls of `prefix_rule`.

use zapbox_policy::UserTier;

use super::starlark::{self, Call, Literal};
use super::{ForeignRule, translate};

pub fn entries(text: &str) -> Result<Vec<ForeignRule>, String> {
    let entry = |statement: starlark::Statement| {
        let written = statement
            .text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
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
    if call
        .arguments
        .iter()
        .filter_map(|(name, _)| *name)
        .any(|name| !parameters.contains(&name))
    {
        return None;
    }
    let tier = match call.argument("decision", 1) {
        None => UserTier::Allow,
        Some(decision) => translate::tier(decision.text()?)?,
    };
    let Literal::List(pattern) = call.argument("pattern", 0)? else {
        return None;
    };
    let choices = |position: &Literal| match position {
        Literal::Text(word) => Some(vec![word.clone()]),
        Literal::List(words) => words
            .iter()
            .map(|word| word.text().map(str::to_owned))
            .collect(),
    };
    let positions: Vec<Vec<String>> = pattern.iter().map(choices).collect::<Option<_>>()?;
    let subject = match &positions.first()?[..] {
        [program] => translate::program(program),
        _ => "*",
    };
    let has_wildcard = positions
        .iter()
        .flatten()
        .any(|word| word.contains(['*', '?', '[']));
    let rules = if has_wildcard && tier == UserTier::Allow {
        Err("a `*` or `?` is a plain character there, and a wildcard here")
    } else {
        translate::commands(tier, &positions)
    };
    let mut entry = ForeignRule::new(written, tier, subject, rules);
    entry.reason = call
        .argument("justification", usize::MAX)
        .and_then(Literal::text)
        .map(str::to_owned);
    Some(entry)
}
