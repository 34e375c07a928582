//! Reads one value. An error says what to write instead.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toml_edit::Value;
use zapbox_base::time::parse_time;
use zapbox_base::{Context, HostRule, NetworkMode, Shown};
use zapbox_policy::{UserRule, UserTier};

use super::{File, excerpt, nearest};

const FORMAT: i64 = 1;
const LONGEST_REASON: usize = 500;
const RULE_FIELDS: [&str; 3] = ["rule", "reason", "observe"];

pub fn version(value: &Value) -> Result<(), String> {
    match value.as_integer() {
        Some(FORMAT) => Ok(()),
        Some(FORMAT..) => Err("the file was written for a newer zapbox; upgrade zapbox".into()),
        _ => Err(format!("write version = {FORMAT}")),
    }
}

pub fn time(value: &Value, context: &Context) -> Result<Duration, String> {
    match value.as_integer() {
        Some(seconds) => parse_time(&seconds.to_string()),
        None => parse_time(&excerpt(text(value)?, context)),
    }
}

/// Bytes, or a number with a unit: `500MB`, `2GiB`. A unit is a power of 1024 however it is spelt.
pub fn size(value: &Value, context: &Context) -> Result<u64, String> {
    let written = match value.as_integer() {
        Some(bytes) => bytes.to_string(),
        None => excerpt(text(value)?, context),
    };
    let lower = written.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let power = match &lower[number.len()..] {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(1),
        "m" | "mb" | "mib" => Some(2),
        "g" | "gb" | "gib" => Some(3),
        "t" | "tb" | "tib" => Some(4),
        _ => None,
    };
    let bytes = (number.trim().parse::<f64>().ok().zip(power))
        .map(|(number, power)| number * 1024_f64.powi(power))
        .filter(|bytes| (0.0..u64::MAX as f64).contains(bytes));
    (bytes.map(|bytes| bytes as u64))
        .ok_or_else(|| format!("\"{written}\" is not a size; write bytes, or 500MiB, 2GiB"))
}

/// A relative path would mean something else in each folder that zapbox is started from.
pub fn path(value: &Value, file: &File) -> Result<PathBuf, String> {
    let written = text(value)?;
    Some(file.context.folders.expand(Path::new(written)))
        .filter(|path| path.is_absolute() && !written.contains('\0'))
        .ok_or_else(|| {
            format!(
                "\"{}\" must start with / or ~/",
                excerpt(written, file.context)
            )
        })
}

/// A folder for each agent that is named.
pub fn agent_dirs(value: &Value, file: &File) -> Result<zapbox_profiles::Overrides, String> {
    let advice = "expected { AGENT = \"FOLDER\" }; `zapbox agent set-dir` writes that";
    let dirs = value.as_inline_table().ok_or(advice)?.iter();
    dirs.map(|(agent, dir)| Ok((agent.to_owned(), path(dir, file)?)))
        .collect()
}

/// A path to open to sessions. A project's may not lead through the project, where a session could
/// put a link and so move a grant that the user has trusted.
pub fn grant(value: &Value, file: &File) -> Result<PathBuf, String> {
    let path = path(value, file)?;
    if path.as_os_str().len() > nix::libc::PATH_MAX as usize {
        return Err("the path is too long".into());
    }
    let inside = |project: &Path| {
        let mut real = path.ancestors().filter_map(|part| part.canonicalize().ok());
        real.any(|part| part.starts_with(project))
    };
    if file.project.is_some_and(inside) {
        return Err("the path leads through the project, which is open already; remove it".into());
    }
    Ok(path)
}

pub fn mode(value: &Value) -> Result<NetworkMode, String> {
    Ok(text(value)?.parse()?)
}

pub fn host(value: &Value, context: &Context) -> Result<HostRule, String> {
    let written = text(value)?;
    HostRule::parse(written)
        .map_err(|why| format!("\"{}\" is not a host: {why}", excerpt(written, context)))
}

pub fn posture(value: &Value) -> Result<bool, String> {
    let word = value.as_str().map(|word| word.trim().to_ascii_lowercase());
    match (value.as_bool(), word.as_deref()) {
        (Some(asks), _) => Ok(asks),
        (_, Some("yes")) => Ok(true),
        (_, Some("no")) => Ok(false),
        _ => Err("write \"yes\" or \"no\"".into()),
    }
}

pub fn hashes(value: &Value) -> Result<bool, String> {
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "text" => Ok(false),
        "hash" => Ok(true),
        _ => Err("write \"text\" or \"hash\"".into()),
    }
}

/// Zero means "never" in other keys, and here it would erase the ledger.
pub fn retention(value: &Value, context: &Context) -> Result<Duration, String> {
    Some(time(value, context)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "0 would keep nothing; write a time such as \"90d\"".into())
}

pub fn name(value: &Value) -> Result<String, String> {
    match text(value)?.trim() {
        "" => Err("write a name, or remove the key".into()),
        name => Ok(name.to_owned()),
    }
}

/// The value is not repeated, since such an address often holds a token.
pub fn url(value: &Value) -> Result<String, String> {
    let url = text(value)?.trim();
    let parts = zapbox_base::Url::split(url);
    (parts.is_http() && !parts.server.is_empty() && url.chars().all(|c| c.is_ascii_graphic()))
        .then(|| url.to_owned())
        .ok_or_else(|| "write an address that starts with https:// or http://".into())
}

pub fn variable(value: &Value) -> Result<String, String> {
    match text(value)? {
        name if name.is_empty() || name.contains(['=', '$', ' ', '\0']) => {
            Err("write only the variable's name, such as \"DATABASE_URL\"".into())
        }
        name => Ok(name.to_owned()),
    }
}

/// `"git tag"`, or `{ rule = "git tag", reason = "...", observe = true }`.
pub fn rule(tier: UserTier, value: &Value, context: &Context) -> Result<UserRule, String> {
    let Some(table) = value.as_inline_table() else {
        return rule_from_text(tier, text(value)?, context);
    };
    if let Some((field, _)) = table.iter().find(|(name, _)| !RULE_FIELDS.contains(name)) {
        let advice = match nearest(field, RULE_FIELDS.iter().map(|name| (*name, *name))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "a rule has `rule`, `reason` and `observe`".into(),
        };
        return Err(format!(
            "unknown key `{}`; {advice}",
            excerpt(field, context)
        ));
    }
    let written = table.get("rule").ok_or("the table needs rule = \"...\"")?;
    let mut rule = rule_from_text(tier, text(written)?, context)?;
    if let Some(written) = table.get("reason") {
        rule.reason = reason(text(written)?)?;
    }
    if let Some(observe) = table.get("observe") {
        rule.observe = observe
            .as_bool()
            .ok_or("write observe = true or observe = false, without quotes")?;
    }
    Ok(rule)
}

/// The text of a rule in either form, whether or not it is valid.
pub fn rule_text(value: &Value) -> Option<&str> {
    let in_table = || value.as_inline_table()?.get("rule")?.as_str();
    value.as_str().or_else(in_table).map(str::trim)
}

/// Also refuses what a word processor leaves in a rule, which would then match nothing.
pub fn rule_from_text(tier: UserTier, text: &str, context: &Context) -> Result<UserRule, String> {
    let rejected =
        |why: &str| format!("the rule \"{}\" is rejected: {why}", excerpt(text, context));
    if text.contains(['“', '”', '‘', '„']) {
        return Err(rejected("it has curly quotes; type straight ones"));
    }
    if text
        .split(' ')
        .any(|word| word.starts_with(['–', '—', '−']))
    {
        return Err(rejected("it has a long dash; type - or --"));
    }
    UserRule::parse(tier, text)
        .map_err(|error| rejected(&Shown::text(error.to_string().as_ref()).to_string()))
}

/// A reason is shown in probes, so it is one short line.
pub fn reason(text: &str) -> Result<Option<String>, String> {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > LONGEST_REASON {
        return Err(format!("a reason has at most {LONGEST_REASON} characters"));
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

fn text(value: &Value) -> Result<&str, String> {
    let kind = value.type_name();
    value
        .as_str()
        .ok_or_else(|| format!("expected text in quotes, not this {kind}"))
}
