//! `zapbox rule import`: other tools' rules, in zapbox's words.
//!
//! Those tools judge what their agent types or edits, so their rules come in as `agent_only`.
//! An ask or a deny may come out wider than it was. An allow never does: it is left behind instead.

mod agent_zap;
mod agentperm;
mod claude;
mod codex;
mod opencode;
mod sources;
mod starlark;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jsonc_parser::{JsonObject, JsonValue, ParseOptions};
use zapbox_base::Context;
use zapbox_policy::{UserRule, UserTier};

use super::{Config, File, excerpt, file, new_rule, parse, values};
use crate::Error;
use sources::{Owner, Source};
use translate::Rules;

/// What became of one file.
pub struct Report {
    pub source: PathBuf,
    /// The configuration file that takes its rules.
    pub target: String,
    pub new: Vec<UserRule>,
    pub already_there: usize,
    /// Those of them that bind every program there, and are left so.
    pub wider: Vec<UserRule>,
    /// What was not carried over, and why. Safe to show.
    pub left: Vec<(String, String)>,
    /// Why the file could not be read at all.
    pub failure: Option<String>,
}

/// One entry of another tool's file.
struct ForeignRule {
    written: String,
    tier: UserTier,
    reason: Option<String>,
    /// The rules that say the same here, or why there are none.
    rules: Rules,
    /// The program or tool that it is about, or `*`. Empty if it restricts no allow of its file.
    subject: String,
}

impl ForeignRule {
    fn new(written: &str, tier: UserTier, subject: &str, rules: Rules) -> ForeignRule {
        ForeignRule {
            written: written.to_owned(),
            tier,
            reason: None,
            rules,
            subject: subject.to_owned(),
        }
    }

    /// Something in the file that is no rule.
    fn setting(written: &str, why: &'static str) -> ForeignRule {
        ForeignRule::new(written, UserTier::Ask, "", Err(why))
    }
}

/// An entry for each of these keys that the file has, which are no rules.
fn settings(root: &JsonObject, keys: &[&str], why: &'static str) -> Vec<ForeignRule> {
    let present = keys.iter().filter(|key| root.get(key).is_some());
    present.map(|key| ForeignRule::setting(key, why)).collect()
}

/// Imports `files`, or else every file found in the usual places. With `dry_run` it only reports.
pub fn import(
    context: &Context,
    project: Option<&Path>,
    files: &[PathBuf],
    dry_run: bool,
) -> Result<Vec<Report>, Error> {
    let sources = sources::find(context, project, files);
    let mut reports = Vec::new();
    let projects = project.map(|project| File::project(context, project));
    for target in [&File::user(context)].into_iter().chain(&projects) {
        let takes = |source: &&Source| (source.owner == Owner::Project) == target.project.is_some();
        if !sources.iter().any(|source| takes(&source)) {
            continue;
        }
        let written = Config::default().merge(target, &target.read()?, true)?;
        let mut present =
            HashMap::from_iter(written.rules.iter().map(|it| (it.id(), it.agent_only)));
        let mut new = Vec::new();
        for source in sources.iter().filter(takes) {
            let report = report(source, target, &mut present);
            new.extend(report.new.iter().cloned());
            reports.push(report);
        }
        if !dry_run && !new.is_empty() {
            target.add_missing(&new)?;
        }
    }
    Ok(reports)
}

/// `present` has the id of each rule in `target`, and whether it is `agent_only`.
fn report(source: &Source, target: &File, present: &mut HashMap<String, bool>) -> Report {
    let context = target.context;
    let text = source.bytes(target.project).and_then(file::decode);
    let entries = text.and_then(|text| entries(&source.path, &text, source.owner, context));
    let (mut new, left) = carry(
        entries.as_deref().unwrap_or_default(),
        source.owner,
        context,
    );
    let carried = new.len();
    let is_wider = |rule: &&UserRule| rule.agent_only && present.get(&rule.id()) == Some(&false);
    let wider = new.iter().filter(is_wider).cloned().collect();
    new.retain(|rule| {
        let is_new = !present.contains_key(&rule.id());
        present.entry(rule.id()).or_insert(rule.agent_only);
        is_new
    });
    Report {
        source: source.path.clone(),
        target: target.to_string(),
        already_there: carried - new.len(),
        new,
        wider,
        left,
        failure: entries.err(),
    }
}

/// The rules that carry over, and what is left behind.
fn carry(
    entries: &[ForeignRule],
    owner: Owner,
    context: &Context,
) -> (Vec<UserRule>, Vec<(String, String)>) {
    let (mut rules, mut left) = (Vec::new(), Vec::new());
    // Without a rule that restricted it, an allow would mean more than it did.
    let mut unrestricted = HashSet::new();
    let (allows, stricter): (Vec<_>, Vec<_>) =
        entries.iter().partition(|it| it.tier == UserTier::Allow);
    for entry in stricter.into_iter().chain(allows) {
        let is_allow = entry.tier == UserTier::Allow;
        let outcome = checked(entry, context).and_then(|rules| {
            let subject = entry.subject.as_str();
            if is_allow && owner == Owner::OtherProject {
                Err("it is another project's allow; import it there, and trust it there".into())
            } else if is_allow && (unrestricted.contains("*") || unrestricted.contains(subject)) {
                Err("a stricter rule that may limit it was not carried over".into())
            } else {
                Ok(rules)
            }
        });
        match outcome {
            Ok(carried) => rules.extend(carried),
            Err(why) => {
                if !is_allow && !entry.subject.is_empty() {
                    let is_pattern = entry.subject.contains(['*', '?', '{']);
                    unrestricted.insert(if is_pattern { "*" } else { &entry.subject });
                }
                left.push((excerpt(&entry.written, context), why));
            }
        }
    }
    (rules, left)
}

fn checked(entry: &ForeignRule, context: &Context) -> Result<Vec<UserRule>, String> {
    // A reason that is too long is no cause to lose the rule.
    let reason = entry.reason.as_deref();
    let reason = reason.filter(|reason| values::reason(reason).is_ok());
    let rule = |text: &String| {
        let mut rule = new_rule(entry.tier, text, reason, false, context)?;
        rule.agent_only = rule.suits_agent_only();
        Ok(rule)
    };
    entry.rules.clone()?.iter().map(rule).collect()
}

/// Tells the format by the file's keys, and by its name where they leave a doubt.
fn entries(
    path: &Path,
    text: &str,
    owner: Owner,
    context: &Context,
) -> Result<Vec<ForeignRule>, String> {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    if name.ends_with(".rules") {
        return codex::entries(text);
    }
    let root = match jsonc_parser::parse_to_value(text, &ParseOptions::default()) {
        Ok(Some(JsonValue::Object(root))) => root,
        Ok(None) => return Ok(Vec::new()),
        Ok(Some(_)) => return Err("it is not a JSON object".into()),
        Err(_) if text.trim_start().starts_with("```") => return Err(parse::FENCE.into()),
        Err(_) if text.contains("prefix_rule") => return codex::entries(text),
        Err(_) if text.contains(['“', '”']) => {
            return Err("it is not JSON, and has curly quotes; type straight ones".into());
        }
        Err(error) => {
            let problem = excerpt(&error.to_string(), context);
            return Err(format!("it is not JSON: {problem}"));
        }
    };
    let has = |key| root.get(key).is_some();
    Ok(match root.get("permissions") {
        Some(JsonValue::Object(_)) if has("version") || name.contains("agent-permissions") => {
            agentperm::entries(root)
        }
        Some(JsonValue::Object(_)) => claude::entries(root, owner),
        Some(JsonValue::Array(_)) => opencode::entries(root)?,
        Some(_) => return Err("`permissions` is neither an object nor a list".into()),
        None if has("permission") || has("agent") || has("tools") => opencode::entries(root)?,
        None => agent_zap::entries(&root),
    })
}

/// The entries of `permissions.deny`, `ask` and `allow`, which Claude Code and agentperm share.
fn tiered(
    permissions: JsonObject,
    entry: impl Fn(UserTier, JsonValue) -> ForeignRule,
) -> Vec<ForeignRule> {
    let mut entries = Vec::new();
    for (key, value) in permissions {
        match (translate::tier(&key), value) {
            (Some(tier), JsonValue::Array(list)) => {
                entries.extend(list.into_iter().map(|item| entry(tier, item)));
            }
            (Some(_), JsonValue::Null) => {}
            (Some(tier), single) => entries.push(entry(tier, single)),
            (None, _) => entries.push(ForeignRule::setting(
                &format!("permissions.{key}"),
                "it is a setting, not a rule",
            )),
        }
    }
    entries
}

/// A string, or the strings of a list. `None` if anything else is there.
fn strings(value: &JsonValue) -> Option<Vec<String>> {
    let text = |value: &JsonValue| match value {
        JsonValue::String(text) => Some(text.to_string()),
        _ => None,
    };
    match value {
        JsonValue::Array(list) => list.iter().map(text).collect(),
        single => Some(vec![text(single)?]),
    }
}

/// An entry of no known shape. If it is a restriction, it may be on anything.
fn unreadable(tier: UserTier) -> ForeignRule {
    let written = format!("an entry for `{}`", tier.name());
    let why = "it has no form that its tool documents";
    ForeignRule::new(&written, tier, "*", Err(why))
}
