//! Finds the owner's rules that will not do what they say.

use std::path::Path;

use zapbox_base::Context;
use zapbox_chat::readiness::is_installed;
use zapbox_policy::{Example, RuleId, UserRule, UserTier, Verdict};
use zapbox_session::StandalonePolicy;

use crate::out::shown;

/// A line for each such rule, safe to show. A broken configuration is reported elsewhere.
pub fn among<'a>(rules: impl IntoIterator<Item = &'a UserRule>, context: &Context) -> Vec<String> {
    let Ok(standalone) = StandalonePolicy::at(context, Path::new(".")) else {
        return Vec::new();
    };
    let line = |rule: &UserRule| {
        let cause = overridden(rule, &standalone).or_else(|| no_program(rule, context))?;
        Some(format!("{}: {cause}", shown(rule.id())))
    };
    rules.into_iter().filter_map(line).collect()
}

fn overridden(rule: &UserRule, standalone: &StandalonePolicy) -> Option<String> {
    let least = match rule.tier() {
        UserTier::Allow => Verdict::Ask,
        UserTier::Ask => Verdict::Deny,
        UserTier::Never => return None,
    };
    let stricter = |example: Example| {
        let judgement = match example {
            Example::Line(line) => standalone.judge_script(&line),
            Example::Call(call) => standalone.judge_tool(&call),
        };
        let ruling = judgement.strictest()?;
        (ruling.verdict >= least && ruling.rule != RuleId::UNKNOWN_COMMAND).then(|| ruling.clone())
    };
    let ruling = rule
        .examples(standalone.policy.places())
        .into_iter()
        .find_map(stricter)?;
    let id = shown(ruling.rule.as_str());
    Some(match ruling.verdict {
        Verdict::Deny => format!("{id} still refuses this, and no rule can lift it"),
        _ => format!(
            "{id} still asks, and an allow rule cannot lift it; `zapbox run --approve '{id}'` answers for one session"
        ),
    })
}

/// A sentence or a misspelt name reads as a command too.
fn no_program(rule: &UserRule, context: &Context) -> Option<String> {
    let programs = rule.programs();
    let is_known = |name: &String| is_installed(context, name.as_ref());
    // A tool's name starts with a capital.
    let may_be_tool = rule
        .bare_name()
        .is_some_and(|it| it.starts_with(char::is_uppercase));
    let name = programs
        .first()
        .filter(|_| !may_be_tool && !programs.iter().any(is_known))?;
    Some(format!(
        "it is about a program named {}, and PATH has none; for a file, write path:NAME",
        shown(name)
    ))
}
