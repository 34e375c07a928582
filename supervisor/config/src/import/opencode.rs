//! OpenCode's `opencode.json`, in which the last rule that matches wins.

use jsonc_parser::{JsonObject, JsonValue};
use zapbox_policy::UserTier;

use super::translate::{self, Rules};
use super::{ForeignRule, settings, unreadable};

/// Each rule is compared with those before it.
const MOST_RULES: usize = 5000;

struct Rule {
    tool: String,
    pattern: String,
    tier: UserTier,
}

pub fn entries(mut root: JsonObject) -> Result<Vec<ForeignRule>, String> {
    let mut listed = Vec::new();
    let tools = root.take("permission").map_or(Vec::new(), by_pattern);
    for (tool, patterns) in tools {
        let rule = |(pattern, effect): &(String, _)| rule(&tool, pattern, effect);
        listed.extend(by_pattern(patterns).iter().map(rule));
    }
    let newer = root.take_array("permissions").into_iter().flatten();
    listed.extend(newer.map(from_list));
    if listed.len() > MOST_RULES {
        return Err(format!("it has more than {MOST_RULES} rules"));
    }

    let rules: Vec<&Rule> = listed.iter().flatten().collect();
    let mut entries: Vec<ForeignRule> =
        (0..rules.len()).map(|index| entry(&rules, index)).collect();
    if rules.len() < listed.len() {
        entries.push(unreadable(UserTier::Ask));
    }
    let why = "only the permissions that hold for every agent are read";
    entries.extend(settings(&root, &["agent", "tools"], why));
    Ok(entries)
}

/// The entries of an object. Any other value stands for `{"*": value}`.
fn by_pattern(value: JsonValue) -> Vec<(String, JsonValue)> {
    match value {
        JsonValue::Object(object) => object
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
        other => vec![("*".into(), other)],
    }
}

/// `{"action", "resource", "effect"}`, the newer form.
fn from_list(item: JsonValue) -> Option<Rule> {
    let JsonValue::Object(item) = item else {
        return None;
    };
    let (tool, pattern) = (item.get_string("action")?, item.get_string("resource")?);
    rule(tool, pattern, item.get("effect")?)
}

fn rule(tool: &str, pattern: &str, effect: &JsonValue) -> Option<Rule> {
    let JsonValue::String(effect) = effect else {
        return None;
    };
    Some(Rule {
        tool: if tool == "shell" { "bash" } else { tool }.to_owned(),
        pattern: pattern.trim().to_owned(),
        tier: translate::tier(effect)?,
    })
}

fn entry(rules: &[&Rule], index: usize) -> ForeignRule {
    let (rule, earlier, later) = (rules[index], &rules[..index], &rules[index + 1..]);
    let written = format!("{}: {}", rule.tool, rule.pattern);
    let is_allow = rule.tier == UserTier::Allow;
    let subject = match rule.tool.as_str() {
        "bash" => translate::program(&rule.pattern),
        tool => tool,
    };
    let stricter = |other: &Rule| other.tier != UserTier::Allow;
    if rule.pattern == "*" && !is_allow {
        // Written first, it is only the default for what the later rules leave.
        let is_default = !earlier.iter().any(|it| !stricter(it) && covers(rule, it));
        let subject = if is_default { "" } else { "*" };
        let has_exceptions = (later.iter()).any(|it| it.tier != rule.tier && covers(rule, it));
        let rules = translated(rule).and_then(|rules| match has_exceptions {
            true => Err("later rules make exceptions to it, and zapbox's rules have none"),
            false => Ok(rules),
        });
        return ForeignRule::new(&written, rule.tier, subject, rules);
    }
    let is_exception =
        |other: &&Rule| stricter(other) && other.pattern != "*" && covers(other, rule);
    if is_allow && earlier.iter().any(is_exception) {
        return ForeignRule::new(&written, rule.tier, subject, Err(translate::EXCEPTION));
    }
    ForeignRule::new(&written, rule.tier, subject, translated(rule))
}

/// Whether `wide` seems to match all that `narrow` does, going by how their patterns start and end.
fn covers(wide: &Rule, narrow: &Rule) -> bool {
    let pattern = match (wide.pattern.split_once('*'), wide.pattern.rsplit_once('*')) {
        (Some((start, middle)), Some((_, end))) => {
            narrow.pattern.starts_with(start)
                && narrow.pattern.ends_with(end)
                && middle.split('*').all(|part| narrow.pattern.contains(part))
        }
        _ => wide.pattern == narrow.pattern,
    };
    pattern && (wide.tool == "*" || wide.tool == narrow.tool)
}

fn translated(rule: &Rule) -> Rules {
    let glob = translate::across_folders(&rule.pattern.replacen("$HOME", "~", 1));
    let glob = Some(glob.as_str()).filter(|glob| *glob != "**");
    let files = |name| match glob {
        Some(glob) => translate::whole_path_tool(rule.tier, name, glob),
        None => translate::tool(rule.tier, name, None),
    };
    match rule.tool.as_str() {
        "*" => Err(translate::EVERY_COMMAND),
        "bash" => translate::wildcard_command(rule.tier, &rule.pattern),
        "read" => files("Read"),
        "edit" => files("Edit"),
        "webfetch" if glob.is_none() => translate::tool(rule.tier, "WebFetch", None),
        "webfetch" => Err("it is a pattern over URLs; write WebFetch(domain:HOST)"),
        "external_directory" => Err("the sandbox decides this; `sandbox.write` opens a folder"),
        _ => Err("it names no tool that zapbox has rules for"),
    }
}
