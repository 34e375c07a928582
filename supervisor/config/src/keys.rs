//! Every key of the configuration. A new key is a row here and a field of [`Config`].

use toml_edit::Value;
use zapbox_base::Context;
use zapbox_policy::UserTier;

use super::{Config, File, excerpt, values};

pub struct Key {
    /// With its section, as `zapbox config get` takes it.
    pub name: &'static str,
    pub list: bool,
    /// What `Config::default` holds, in words.
    pub default: Option<&'static str>,
    pub from_project: FromProject,
    /// Checks a value, or one item of a list, and puts it in force.
    pub apply: fn(&mut Config, &Value, &File) -> Result<(), String>,
}

/// When a key counts in a project's file, which others wrote.
pub enum FromProject {
    AtOnce,
    /// At once if the value is no looser than the one in force, else once trusted.
    AtOnceIf(fn(&Config, &Value, &File) -> bool),
    OnceTrusted,
    Never,
}

pub static KEYS: &[Key] = &[
    Key {
        name: "version",
        list: false,
        default: Some("1"),
        from_project: FromProject::AtOnce,
        apply: |_, value, _| values::version(value),
    },
    Key {
        name: "projects_root",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::path(value, file).map(|root| config.projects_root = Some(root))
        },
    },
    Key {
        name: "probe_timeout",
        list: false,
        default: Some("15m"),
        from_project: FromProject::AtOnceIf(|config, value, file| {
            values::time(value, file.context).is_ok_and(|time| time <= config.probe_timeout)
        }),
        apply: |config, value, file| {
            values::time(value, file.context).map(|time| config.probe_timeout = time)
        },
    },
    Key {
        name: "grace",
        list: false,
        default: Some("90s"),
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::time(value, file.context).map(|time| config.grace = time)
        },
    },
    Key {
        name: "rules.ask",
        list: true,
        default: None,
        from_project: FromProject::AtOnce,
        apply: |config, value, file| add_rule(config, UserTier::Ask, value, file),
    },
    Key {
        name: "rules.never",
        list: true,
        default: None,
        from_project: FromProject::AtOnce,
        apply: |config, value, file| add_rule(config, UserTier::Never, value, file),
    },
    Key {
        name: "rules.allow",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, file| add_rule(config, UserTier::Allow, value, file),
    },
    Key {
        name: "sandbox.write",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, file| {
            values::grant(value, file).map(|path| config.sandbox.write.push(path))
        },
    },
    Key {
        name: "sandbox.read",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, file| {
            values::grant(value, file).map(|path| config.sandbox.read.push(path))
        },
    },
    Key {
        name: "sandbox.env",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, _| values::variable(value).map(|name| config.sandbox.env.push(name)),
    },
    Key {
        name: "sandbox.sockets",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, file| {
            values::grant(value, file).map(|path| config.sandbox.sockets.push(path))
        },
    },
    Key {
        name: "network.mode",
        list: false,
        default: Some("ask"),
        from_project: FromProject::AtOnceIf(|config, value, _| {
            values::mode(value).is_ok_and(|mode| mode <= config.network.mode)
        }),
        apply: |config, value, _| values::mode(value).map(|mode| config.network.mode = mode),
    },
    Key {
        name: "network.allow",
        list: true,
        default: None,
        from_project: FromProject::OnceTrusted,
        apply: |config, value, file| {
            values::host(value, file.context).map(|host| config.network.allow.push(host))
        },
    },
    Key {
        name: "undo.max_size",
        list: false,
        default: Some("2GiB"),
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::size(value, file.context).map(|size| config.undo_cap = size)
        },
    },
    Key {
        name: "undo.keep",
        list: false,
        default: Some("7d"),
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::time(value, file.context).map(|time| config.undo_keep = time)
        },
    },
    Key {
        name: "undo.disposable",
        list: true,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::path(value, file).map(|path| config.disposable.push(path))
        },
    },
    Key {
        name: "ledger.commands",
        list: false,
        default: Some("text"),
        from_project: FromProject::Never,
        apply: |config, value, _| values::hashes(value).map(|only| config.ledger.hashes = only),
    },
    Key {
        name: "ledger.keep",
        list: false,
        default: Some("90d"),
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::retention(value, file.context).map(|time| config.ledger.keep = time)
        },
    },
    Key {
        name: "chat.probe",
        list: false,
        default: Some("yes"),
        from_project: FromProject::Never,
        apply: |config, value, _| values::posture(value).map(|asks| config.chat.asks_all = asks),
    },
    Key {
        name: "chat.agent",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, _| values::name(value).map(|name| config.chat.agent = Some(name)),
    },
    Key {
        name: "chat.project",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, _| values::name(value).map(|name| config.chat.project = Some(name)),
    },
    Key {
        name: "chat.model",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, _| values::name(value).map(|name| config.chat.model = Some(name)),
    },
    Key {
        name: "chat.idle",
        list: false,
        default: Some("24h"),
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::time(value, file.context).map(|time| config.chat.idle = time)
        },
    },
    Key {
        name: "chat.report_url",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, _| values::url(value).map(|url| config.chat.report_url = Some(url)),
    },
    Key {
        name: "agents.dirs",
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply: |config, value, file| {
            values::agent_dirs(value, file).map(|dirs| config.agent_dirs = dirs)
        },
    },
];

/// Words from other tools' files, with the key that does their job here.
const FOREIGN: &[(&str, &str)] = &[
    ("deny", "rules.never"),
    ("forbidden", "rules.never"),
    ("prompt", "rules.ask"),
    ("permissions", "rules"),
    ("timeout", "probe_timeout"),
];

fn add_rule(config: &mut Config, tier: UserTier, value: &Value, file: &File) -> Result<(), String> {
    values::rule(tier, value, file.context).map(|rule| config.rules.push(rule))
}

/// The key with this name, or a message that suggests one.
pub fn find(name: &str, context: &Context) -> Result<&'static Key, String> {
    KEYS.iter().find(|key| key.name == name).ok_or_else(|| {
        let names = || KEYS.iter().map(|key| key.name);
        let known = || names().chain(names().filter_map(section));
        // The last part alone finds a key that is in the wrong section.
        let meant = nearest(name, known().map(|known| (known, known))).or_else(|| {
            let leaves = known().map(|known| (leaf(known), known));
            nearest(leaf(name), leaves.chain(FOREIGN.iter().copied()))
        });
        let advice = match meant {
            _ if is_section(name) => {
                let inside = names().filter(|known| section(known) == Some(name));
                let inside = inside.collect::<Vec<_>>().join(", ");
                return format!("`{name}` is a section, [{name}], with the keys {inside}");
            }
            Some(meant) if section(name).is_some() && names().any(|known| known == leaf(meant)) => {
                format!("did you mean `{meant}`? It goes above the first [section]")
            }
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the keys are {}", names().collect::<Vec<_>>().join(", ")),
        };
        format!("unknown key `{}`; {advice}", excerpt(name, context))
    })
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

/// Of `(spelling, meaning)` pairs, the meaning whose spelling is a slip or two from `word`.
pub fn nearest<'a>(
    word: &str,
    choices: impl Iterator<Item = (&'a str, &'a str)>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    choices
        .filter(|(spelling, _)| spelling.len().abs_diff(word.len()) <= 2)
        .map(|(spelling, meaning)| (strsim::osa_distance(&word, spelling), meaning))
        .filter(|(slips, _)| *slips <= 2 && slips * 2 < word.len())
        .min_by_key(|(slips, _)| *slips)
        .map(|(_, meaning)| meaning)
}
