//! Reads one value. An error says what to write instead.

use std::path::PathBuf;
use std::time::Duration;

use toml_edit::Value;
use zapbox_base::time::parse_time;
use zapbox_base::{Context, HostRule, NetworkMode};
use zapbox_policy::{UserRule, UserTier};

use super::{File, Price, excerpt, lend, nearest, shown};

const FORMAT: i64 = 1;
const LONGEST_REASON: usize = 500;
const RULE_FIELDS: [&str; 4] = ["rule", "reason", "observe", "agent_only"];

/// A value, or one item of a list, and the file that it is meant for.
#[derive(Clone, Copy)]
pub struct Given<'a>(pub &'a Value, pub &'a File<'a>);

impl<'a> Given<'a> {
    pub fn version(self) -> Result<(), String> {
        match self.0.as_integer() {
            Some(FORMAT) => Ok(()),
            Some(FORMAT..) => Err("the file was written for a newer zapbox; upgrade zapbox".into()),
            _ => Err(format!("write version = {FORMAT}")),
        }
    }

    pub fn time(self) -> Result<Duration, String> {
        parse_time(&self.shown()?)
    }

    /// Zero means "never" in other keys, and here it would erase the ledger.
    pub fn retention(self) -> Result<Duration, String> {
        let time = Some(self.time()?).filter(|time| !time.is_zero());
        Ok(time.ok_or("0 would keep nothing; write a time such as \"90d\"")?)
    }

    /// Bytes, or a number with a unit: `500MB`, `2GiB`. A unit is a power of 1024 however it is spelt.
    pub fn size(self) -> Result<u64, String> {
        let written = self.shown()?;
        let no_size = || format!("\"{written}\" is not a size; write bytes, or 500MiB, 2GiB");
        let lower = written.trim().to_ascii_lowercase();
        let number = lower.trim_end_matches(char::is_alphabetic);
        let power = match &lower[number.len()..] {
            "" | "b" => 0,
            "k" | "kb" | "kib" => 1,
            "m" | "mb" | "mib" => 2,
            "g" | "gb" | "gib" => 3,
            "t" | "tb" | "tib" => 4,
            _ => return Err(no_size()),
        };
        let bytes = number.trim().parse::<f64>().map_err(|_| no_size())? * 1024_f64.powi(power);
        let fits = (0.0..u64::MAX as f64).contains(&bytes);
        fits.then_some(bytes as u64).ok_or_else(no_size)
    }

    /// A relative path would mean something else in each folder that zapbox is started from.
    pub fn path(self) -> Result<PathBuf, String> {
        let path = self.1.context.folders.expand(self.text()?.as_ref());
        if !path.is_absolute() || self.text()?.contains('\0') {
            return Err(format!("\"{}\" must start with / or ~/", self.shown()?));
        }
        Ok(path)
    }

    /// A path to open to sessions. A project's may not lead through the project, where a session could
    /// put a link and so move a grant that the user has trusted.
    pub fn grant(self) -> Result<PathBuf, String> {
        let path = self.path()?;
        if path.as_os_str().len() > nix::libc::PATH_MAX as usize {
            return Err("the path is too long".into());
        }
        let mut real = path.ancestors().filter_map(|part| part.canonicalize().ok());
        if (self.1.project).is_some_and(|project| real.any(|part| part.starts_with(project))) {
            return Err(
                "the path leads through the project, which is open already; remove it".into(),
            );
        }
        Ok(path)
    }

    /// A folder for each agent that is named.
    pub fn agent_dirs(self) -> Result<zapbox_profiles::Overrides, String> {
        let advice = "expected { AGENT = \"FOLDER\" }; `zapbox agent set-dir` writes that";
        let dirs = self.0.as_inline_table().ok_or(advice)?.iter();
        dirs.map(|(agent, dir)| Ok((agent.to_owned(), Given(dir, self.1).path()?)))
            .collect()
    }

    pub fn mode(self) -> Result<NetworkMode, String> {
        Ok(self.text()?.parse()?)
    }

    pub fn host(self) -> Result<HostRule, String> {
        HostRule::parse(self.text()?)
            .or_else(|why| Err(format!("\"{}\" is not a host: {why}", self.shown()?)))
    }

    pub fn login_inside(self) -> Result<bool, String> {
        match self.text()?.trim().to_ascii_lowercase().as_str() {
            "lent" => Ok(false),
            "inside" => Ok(true),
            _ => Err("write \"lent\" or \"inside\"".into()),
        }
    }

    /// `NAME = "host"`, or a list of hosts.
    pub fn loans(self) -> Result<Vec<(String, HostRule)>, String> {
        let (name, hosts) = self.entry()?;
        let hosts = match hosts.0.as_array() {
            Some(list) => list.iter().map(|host| Given(host, self.1)).collect(),
            None => vec![hosts],
        };
        let loan = |host: Given| lend::loan(name, host.text()?);
        hosts.into_iter().map(loan).collect()
    }

    /// `"MODEL" = { input = 3, output = 15 }`.
    pub fn price(self) -> Result<(String, Price), String> {
        let (model, given) = self.entry()?;
        let advice = "write \"MODEL\" = { input = N, output = N, cache_read = N, cache_write = N }, \
            with the name in quotes and each N in dollars for a million tokens";
        let mut price = Price::default();
        for (kind, value) in given.0.as_inline_table().ok_or(advice)? {
            let slot = match kind {
                "input" => &mut price.input,
                "cache_read" => &mut price.cache_read,
                "cache_write" => &mut price.cache_write,
                "output" => &mut price.output,
                _ => {
                    return Err(format!(
                        "unknown key `{}`; {advice}",
                        excerpt(kind, self.1.context)
                    ));
                }
            };
            let number = value.as_float().or(value.as_integer().map(|it| it as f64));
            *slot = Some(number.filter(|it| (0.0..1e9).contains(it)).ok_or(advice)?);
        }
        Ok((model.to_owned(), price))
    }

    /// The name and the value of one entry of a table.
    fn entry(self) -> Result<(&'a str, Given<'a>), String> {
        let entry = self.0.as_inline_table().and_then(|it| it.iter().next());
        let (name, value) = entry.ok_or("expected NAME = VALUE")?;
        Ok((name, Given(value, self.1)))
    }

    pub fn posture(self) -> Result<bool, String> {
        let word = self.0.as_str().map(|word| word.trim().to_ascii_lowercase());
        match (self.0.as_bool(), word.as_deref()) {
            (Some(true), _) | (_, Some("yes")) => Ok(true),
            (Some(false), _) | (_, Some("no")) => Ok(false),
            _ => Err("write \"yes\" or \"no\"".into()),
        }
    }

    /// A file cannot lift a whole rule of the floor.
    pub fn approval(self) -> Result<String, String> {
        let only = zapbox_base::OWN_REMOVALS;
        match self.text()?.trim() == only {
            true => Ok(only.to_owned()),
            false => Err(format!(
                "only \"{only}\" can be approved for always; give others with --approve"
            )),
        }
    }

    pub fn hashes(self) -> Result<bool, String> {
        match self.text()?.trim().to_ascii_lowercase().as_str() {
            "text" => Ok(false),
            "hash" => Ok(true),
            _ => Err("write \"text\" or \"hash\"".into()),
        }
    }

    pub fn name(self) -> Result<String, String> {
        match self.text()?.trim() {
            "" => Err("write a name, or remove the key".into()),
            name => Ok(name.to_owned()),
        }
    }

    /// The value is not repeated, since such an address often holds a token.
    pub fn url(self) -> Result<String, String> {
        let url = self.text()?.trim();
        let parts = zapbox_base::Url::split(url);
        (parts.is_http() && !parts.server.is_empty() && url.chars().all(|c| c.is_ascii_graphic()))
            .then(|| url.to_owned())
            .ok_or_else(|| "write an address that starts with https:// or http://".into())
    }

    pub fn variable(self) -> Result<String, String> {
        let name = self.text()?;
        if name.is_empty() || name.contains(['=', '$', ' ', '\0']) {
            return Err("write only the variable's name, such as \"DATABASE_URL\"".into());
        }
        Ok(name.to_owned())
    }

    /// `"git tag"`, or `{ rule = "git tag", reason = "...", observe = true }`.
    pub fn rule(self, tier: UserTier) -> Result<UserRule, String> {
        let context = self.1.context;
        let Some(table) = self.0.as_inline_table() else {
            return new_rule(tier, self.text()?, None, false, context);
        };
        if let Some((field, _)) = table.iter().find(|(name, _)| !RULE_FIELDS.contains(name)) {
            let advice = match nearest(field, RULE_FIELDS.iter().map(|name| (*name, *name))) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "a rule has `rule`, `reason`, `observe` and `agent_only`".into(),
            };
            let field = excerpt(field, context);
            return Err(format!("unknown key `{field}`; {advice}"));
        }
        let text = |field| table.get(field).map(|value| Given(value, self.1).text());
        let written = text("rule").ok_or("the table needs rule = \"...\"")??;
        let switch = |field| {
            let value = table.get(field).map_or(Some(false), Value::as_bool);
            value.ok_or_else(|| format!("write {field} = true or {field} = false, without quotes"))
        };
        let mut rule = new_rule(
            tier,
            written,
            text("reason").transpose()?,
            switch("observe")?,
            context,
        )?;
        rule.agent_only = switch("agent_only")?;
        if rule.agent_only && tier == UserTier::Allow {
            return Err("agent_only is for `ask` and `never`; remove it".into());
        }
        Ok(rule)
    }

    fn text(self) -> Result<&'a str, String> {
        let kind = self.0.type_name();
        (self.0.as_str()).ok_or_else(|| format!("expected text in quotes, not this {kind}"))
    }

    /// The text or the number, safe to repeat in a message.
    fn shown(self) -> Result<String, String> {
        match self.0.as_integer() {
            Some(number) => Ok(number.to_string()),
            None => Ok(excerpt(self.text()?, self.1.context)),
        }
    }
}

/// The text of a rule in either form, whether or not it is valid.
pub fn rule_text(value: &Value) -> Option<&str> {
    let in_table = || value.as_inline_table()?.get("rule")?.as_str();
    value.as_str().or_else(in_table).map(str::trim)
}

/// Also refuses what a word processor leaves in a rule, which would then match nothing.
pub fn new_rule(
    tier: UserTier,
    text: &str,
    reason: Option<&str>,
    observe: bool,
    context: &Context,
) -> Result<UserRule, String> {
    let rejected =
        |why: &str| format!("the rule \"{}\" is rejected: {why}", excerpt(text, context));
    if text.contains(['“', '”', '‘', '„']) {
        return Err(rejected("it has curly quotes; type straight ones"));
    }
    if text.split(' ').any(|it| it.starts_with(['–', '—', '−'])) {
        return Err(rejected("it has a long dash; type - or --"));
    }
    let rule = UserRule::parse(tier, text);
    let mut rule = rule.map_err(|error| rejected(&shown(error.to_string())))?;
    rule.reason = self::reason(reason.unwrap_or_default())?;
    rule.observe = observe;
    Ok(rule)
}

/// A reason is shown in probes, so it is one short line.
pub fn reason(text: &str) -> Result<Option<String>, String> {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > LONGEST_REASON {
        return Err(format!("a reason has at most {LONGEST_REASON} characters"));
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}
