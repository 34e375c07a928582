//! agent-zap's `config.json`. It also holds tokens, so only the keys named here are ever shown.

use jsonc_parser::JsonObject;
use zapbox_policy::{EXCEPTIONS, UserTier};

use super::translate::{self, Rest, Rules};
use super::{ForeignRule, settings, strings, unreadable};

/// Each list, and the kind of a rule in it that does not name its own.
const LISTS: [(&str, UserTier, Option<&str>); 3] = [
    ("user_never_rules", UserTier::Never, None),
    ("user_command_rules", UserTier::Ask, None),
    ("user_path_rules", UserTier::Ask, Some("path")),
];

const ROOT: &str = "it is a setting; `zapbox config set projects_root DIR` sets it";
const TIMEOUT: &str = "it is a setting; `zapbox config set probe_timeout TIME` sets it";

pub fn entries(root: &JsonObject) -> Vec<ForeignRule> {
    let mut entries = Vec::new();
    for (key, tier, kind) in LISTS {
        match root.get(key).map(strings) {
            None => {}
            Some(None) => entries.push(unreadable(tier)),
            Some(Some(specs)) => {
                let entry =
                    |spec: &String| ForeignRule::new(spec, tier, "", rule(tier, spec.trim(), kind));
                entries.extend(specs.iter().map(entry));
            }
        }
    }
    entries.extend(settings(root, &["projects_root"], ROOT));
    entries.extend(settings(root, &["probe_timeout_s"], TIMEOUT));
    entries
}

fn rule(tier: UserTier, spec: &str, kind: Option<&str>) -> Rules {
    if EXCEPTIONS.iter().any(|start| spec.starts_with(start)) {
        return Err(translate::EXCEPTION);
    }
    let (kind, text) = match spec.split_once(':') {
        Some((kind @ ("cmd" | "path"), text)) => (kind, text.trim()),
        _ if spec.contains(['/', '*']) => ("path", spec),
        _ => (kind.unwrap_or("cmd"), spec),
    };
    if kind == "path" {
        return Ok(vec![format!("path:{}", translate::across_folders(text))]);
    }
    translate::command(tier, &Vec::from_iter(text.split_whitespace()), Rest::Any)
}
