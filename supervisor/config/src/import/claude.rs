//! Claude Code's `settings.json`.

use jsonc_parser::{JsonObject, JsonValue};
use zapbox_policy::UserTier;

use super::translate::{self, Rules};
use super::{ForeignRule, Owner, tiered, unreadable};

pub fn entries(mut root: JsonObject, owner: Owner) -> Vec<ForeignRule> {
    let entry = |tier, item: JsonValue| {
        let JsonValue::String(written) = item else {
            return unreadable(tier);
        };
        match translate::split_tool(&written) {
            ("Bash", None) if tier != UserTier::Allow => {
                ForeignRule::new(&written, tier, "*", Ok(vec!["Bash".into()]))
            }
            ("Bash", pattern) => {
                let pattern = pattern.unwrap_or("*");
                let spaced = pattern
                    .strip_suffix(":*")
                    .map(|prefix| format!("{prefix} *"));
                let rules = translate::wildcard_command(tier, spaced.as_deref().unwrap_or(pattern));
                ForeignRule::new(&written, tier, translate::program(pattern), rules)
            }
            (name, specifier) => {
                ForeignRule::new(&written, tier, name, tool(tier, name, specifier, owner))
            }
        }
    };
    root.take_object("permissions")
        .map_or_else(Vec::new, |permissions| tiered(permissions, entry))
}

fn tool(tier: UserTier, name: &str, specifier: Option<&str>, owner: Owner) -> Rules {
    let is_server = name
        .strip_prefix("mcp__")
        .is_some_and(|rest| !rest.contains("__") && !rest.contains('*'));
    match specifier {
        None if is_server => translate::tool(tier, &format!("{name}__*"), None),
        Some(_) if name == "WebFetch" && tier == UserTier::Allow => {
            Err("it allows one host, and a rule here would allow its subdomains too")
        }
        Some(glob) if translate::takes_paths(name) => {
            translate::tool(tier, name, Some(&path(tier, glob, owner)?))
        }
        _ => translate::tool(tier, name, specifier),
    }
}

/// `//path` is absolute, and `/path` starts where the settings are.
fn path(tier: UserTier, glob: &str, owner: Owner) -> Result<String, &'static str> {
    match glob.strip_prefix('/') {
        None => Ok(glob.to_owned()),
        Some(absolute) if absolute.starts_with('/') => Ok(absolute.to_owned()),
        Some(relative) if owner != Owner::User => Ok(format!("./{relative}")),
        // Below ~/.claude there is nothing to guard: who writes this means the root.
        Some(_) if tier != UserTier::Allow => Ok(glob.to_owned()),
        Some(_) => Err("its path starts at the settings file, and here would start at the root"),
    }
}
