//! Every key of the configuration. A new key is a row of [`KEYS`], an arm of [`apply`] and a
//! field of [`Config`].

use zapbox_base::Context;
use zapbox_policy::UserTier;

use self::FromProject::{AtOnce, IfTighter, Never, OnceTrusted};
use self::Shape::{List, OneOrList, Optional, Table, WithDefault};
use super::values::Given;
use super::{Config, excerpt, nearest};

pub struct Key {
    /// With its section, as `zapbox config get` takes it.
    pub name: &'static str,
    pub shape: Shape,
    pub from_project: FromProject,
}

#[derive(PartialEq)]
pub enum Shape {
    List,
    /// A list that may also be written as its only item.
    OneOrList,
    Optional,
    /// A section whose keys the user names. Each entry is an item, given as a table of one.
    Table,
    /// With what `Config::default` holds, in words.
    WithDefault(&'static str),
}

/// When a key counts in a project's file, which others wrote.
#[derive(PartialEq)]
pub enum FromProject {
    AtOnce,
    /// At once if [`is_no_looser`] says so, else once trusted.
    IfTighter,
    OnceTrusted,
    Never,
}

const fn key(name: &'static str, shape: Shape, from_project: FromProject) -> Key {
    Key {
        name,
        shape,
        from_project,
    }
}

pub static KEYS: &[Key] = &[
    key("version", WithDefault("1"), AtOnce),
    key("projects_root", OneOrList, Never),
    key("probe_timeout", WithDefault("15m"), IfTighter),
    key("grace", WithDefault("90s"), Never),
    key("login", WithDefault("lent"), Never),
    key("rules.ask", List, AtOnce),
    key("rules.never", List, AtOnce),
    key("rules.allow", List, OnceTrusted),
    key("rules.approve", List, Never),
    key("sandbox.write", List, OnceTrusted),
    key("sandbox.read", List, OnceTrusted),
    key("sandbox.env", List, OnceTrusted),
    key("sandbox.sockets", List, OnceTrusted),
    key("sandbox.closed_sockets", List, AtOnce),
    key("network.mode", WithDefault("ask"), IfTighter),
    key("network.allow", List, OnceTrusted),
    key("network.deny", List, AtOnce),
    key("network.registries", List, Never),
    key("undo.max_size", WithDefault("2GiB"), Never),
    key("undo.keep", WithDefault("7d"), Never),
    key("undo.disposable", List, Never),
    key("ledger.commands", WithDefault("text"), Never),
    key("ledger.keep", WithDefault("90d"), Never),
    key("chat.probe", WithDefault("yes"), Never),
    key("chat.agent", Optional, Never),
    key("chat.project", Optional, Never),
    key("chat.model", Optional, Never),
    key("chat.idle", WithDefault("24h"), Never),
    key("chat.report_url", Optional, Never),
    key("agents.dirs", Optional, Never),
    key("lend", Table, Never),
    key("prices", Table, Never),
];

/// Checks a value, or one item of a list, and puts it in force.
pub fn apply(key: &Key, given: Given, config: &mut Config) -> Result<(), String> {
    match key.name {
        "version" => given.version()?,
        "projects_root" => config.projects_root.push(given.path()?),
        "probe_timeout" => config.probe_timeout = given.time()?,
        "grace" => config.grace = given.time()?,
        "login" => config.login_inside = given.login_inside()?,
        "rules.ask" => config.rules.push(given.rule(UserTier::Ask)?),
        "rules.never" => config.rules.push(given.rule(UserTier::Never)?),
        "rules.allow" => config.rules.push(given.rule(UserTier::Allow)?),
        "rules.approve" => config.approve.push(given.approval()?),
        "sandbox.write" => config.sandbox.write.push(given.grant()?),
        "sandbox.read" => config.sandbox.read.push(given.grant()?),
        "sandbox.env" => config.sandbox.env.push(given.variable()?),
        "sandbox.sockets" => config.sandbox.sockets.push(given.grant()?),
        "sandbox.closed_sockets" => config.network.closed_sockets.push(given.path()?),
        "network.mode" => config.network.mode = given.mode()?,
        "network.allow" => config.network.allow.push(given.host()?),
        "network.deny" => config.network.deny.push(given.host()?),
        "network.registries" => config.network.registries.push(given.host()?),
        "undo.max_size" => config.undo_cap = given.size()?,
        "undo.keep" => config.undo_keep = given.time()?,
        "undo.disposable" => config.disposable.push(given.path()?),
        "ledger.commands" => config.ledger.hashes = given.hashes()?,
        "ledger.keep" => config.ledger.keep = given.retention()?,
        "chat.probe" => config.chat.asks_all = given.posture()?,
        "chat.agent" => config.chat.agent = Some(given.name()?),
        "chat.project" => config.chat.project = Some(given.name()?),
        "chat.model" => config.chat.model = Some(given.name()?),
        "chat.idle" => config.chat.idle = given.time()?,
        "chat.report_url" => config.chat.report_url = Some(given.url()?),
        "agents.dirs" => config.agent_dirs = given.agent_dirs()?,
        "lend" => config.lend.extend(given.loans()?),
        "prices" => config.prices.extend([given.price()?]),
        _ => return Err("this zapbox does not read it".into()),
    }
    Ok(())
}

/// Whether a value is at least as strict as the one in force.
pub fn is_no_looser(key: &Key, given: Given, config: &Config) -> bool {
    match key.name {
        "probe_timeout" => given.time().is_ok_and(|time| time <= config.probe_timeout),
        "network.mode" => given.mode().is_ok_and(|mode| mode <= config.network.mode),
        _ => false,
    }
}

/// Words from other tools' files, with the key that does their job here.
const FOREIGN: &[(&str, &str)] = &[
    ("deny", "rules.never"),
    ("forbidden", "rules.never"),
    ("prompt", "rules.ask"),
    ("permissions", "rules"),
    ("registry", "network.registries"),
    ("timeout", "probe_timeout"),
];

/// The key with this name, or a message that suggests one.
pub fn find(name: &str, context: &Context) -> Result<&'static Key, String> {
    KEYS.iter().find(|key| key.name == name).ok_or_else(|| {
        let names = || KEYS.iter().map(|key| key.name);
        let valid = || names().chain(names().filter_map(section));
        // The last part alone finds a key that is in the wrong section.
        let meant = nearest(name, valid().map(|valid| (valid, valid))).or_else(|| {
            let leaves = valid().map(|valid| (leaf(valid), valid));
            nearest(leaf(name), FOREIGN.iter().copied().chain(leaves))
        });
        let advice = match meant {
            _ if is_section(name) => {
                let inside = names().filter(|valid| section(valid) == Some(name));
                let inside = inside.collect::<Vec<_>>().join(", ");
                return format!("`{name}` is a section, [{name}], with the keys {inside}");
            }
            Some(meant) if section(name).is_some() && names().any(|valid| valid == leaf(meant)) => {
                format!("did you mean `{meant}`? It goes above the first [section]")
            }
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the keys are {}", names().collect::<Vec<_>>().join(", ")),
        };
        format!("unknown key `{}`; {advice}", excerpt(name, context))
    })
}

/// The table and the entry that a name such as `lend.STRIPE_KEY` stands for.
pub fn entry(name: &str) -> Option<(&'static Key, &str)> {
    let (table, entry) = name.split_once('.')?;
    let is_it = |key: &&Key| key.name == table && key.shape == Table;
    Some((KEYS.iter().find(is_it)?, entry))
}

pub fn is_section(name: &str) -> bool {
    KEYS.iter().any(|key| section(key.name) == Some(name))
}

pub fn section(name: &str) -> Option<&str> {
    name.rsplit_once('.').map(|(section, _)| section)
}

pub fn leaf(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, leaf)| leaf)
}
