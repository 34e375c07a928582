//! agent-zap's `config.json`. It also holds tokens, so only the keys named here are ever shown.

use jsonc_parser::JsonObject;
use zapbox_policy::UserTier;

use super::translate::{self, Rest, Rules};
use super::{ForeignRule, strings, unreadable};

/// Each list, and the kind of a rule in it that does not name its own.
const LISTS: [(&str, UserTier, Option<&str>); 3] = [
    ("user_never_rules", UserTier::Never, None),
    ("user_command_rules", UserTier::Ask, None),
    ("user_path_rules", UserTier::Ask, Some("path")),
];

const SETTINGS: [(&str, &str); 2] = [
    (
        "projects_root",
        "it is a setting; `zapbox config set projects_root DIR` sets it",
    ),
    (
        "probe_timeout_s",
        "it is a setting; `zapbox config set probe_timeout TIME` sets it",
    ),
];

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
    let settings = SETTINGS
        .into_iter()
        .filter(|(key, _)| root.get(key).is_some());
    entries.extend(settings.map(|(key, why)| ForeignRule::setting(key, why)));
    entries
}

fn rule(tier: UserTier, spec: &str, kind: Option<&str>) -> Rules {
    if ["!", "-", "allow:", "not:", "except:"]
        .iter()
        .any(|start| spec.starts_with(start))
    {
        return Err(translate::EXCEPTION);
    }
    let (kind, text) = match spec.split_once(':') {
        Some((kind @ ("cmd" | "path"), text)) => (kind, text.trim()),
        _ if spec.contains(['/', '*']) => ("path", spec),
        _ => (kind.unwrap_or("cmd"), spec),
    };
    Ok(vec![match kind {
        "path" => format!("path:{}", translate::across_folders(text)),
        _ => translate::command(
            tier,
            &text.split_whitespace().collect::<Vec<_>>(),
            Rest::Any,
        )?,
    }])
}
