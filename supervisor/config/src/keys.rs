//! Every key of the configuration. A new key is a row here and a field of [`Config`].

use self::FromProject::{AtOnce, AtOnceIf, OnceTrusted};
use toml_edit::Value;
use zapbox_base::Context;
use zapbox_policy::UserTier;

use super::{Config, File, excerpt, nearest, values};

pub struct Key {
    /// With its section, as `zapbox config get` takes it.
    pub name: &'static str,
    pub list: bool,
    /// What `Config::default` holds, in words.
    pub default: Option<&'static str>,
    pub from_project: FromProject,
    pub apply: Apply,
}

/// Checks a value, or one item of a list, and puts it in force.
type Apply = fn(&mut Config, &Value, &File) -> Result<(), String>;

/// A project cannot set a key unless its row says so.
const fn single(name: &'static str, apply: Apply) -> Key {
    Key {
        name,
        list: false,
        default: None,
        from_project: FromProject::Never,
        apply,
    }
}

const fn list(name: &'static str, apply: Apply) -> Key {
    Key {
        list: true,
        ..single(name, apply)
    }
}

impl Key {
    const fn by_default(mut self, words: &'static str) -> Key {
        self.default = Some(words);
        self
    }

    const fn in_project(mut self, when: FromProject) -> Key {
        self.from_project = when;
        self
    }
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
    single("version", |_, value, _| values::version(value))
        .by_default("1")
        .in_project(AtOnce),
    single("projects_root", |config, value, file| {
        values::path(value, file).map(|root| config.projects_root = Some(root))
    }),
    single("probe_timeout", |config, value, file| {
        values::time(value, file.context).map(|time| config.probe_timeout = time)
    })
    .by_default("15m")
    .in_project(AtOnceIf(|config, value, file| {
        values::time(value, file.context).is_ok_and(|time| time <= config.probe_timeout)
    })),
    single("grace", |config, value, file| {
        values::time(value, file.context).map(|time| config.grace = time)
    })
    .by_default("90s"),
    list("rules.ask", |config, value, file| {
        add_rule(config, UserTier::Ask, value, file)
    })
    .in_project(AtOnce),
    list("rules.never", |config, value, file| {
        add_rule(config, UserTier::Never, value, file)
    })
    .in_project(AtOnce),
    list("rules.allow", |config, value, file| {
        add_rule(config, UserTier::Allow, value, file)
    })
    .in_project(OnceTrusted),
    list("sandbox.write", |config, value, file| {
        values::grant(value, file).map(|path| config.sandbox.write.push(path))
    })
    .in_project(OnceTrusted),
    list("sandbox.read", |config, value, file| {
        values::grant(value, file).map(|path| config.sandbox.read.push(path))
    })
    .in_project(OnceTrusted),
    list("sandbox.env", |config, value, _| {
        values::variable(value).map(|name| config.sandbox.env.push(name))
    })
    .in_project(OnceTrusted),
    list("sandbox.sockets", |config, value, file| {
        values::grant(value, file).map(|path| config.sandbox.sockets.push(path))
    })
    .in_project(OnceTrusted),
    single("network.mode", |config, value, _| {
        values::mode(value).map(|mode| config.network.mode = mode)
    })
    .by_default("ask")
    .in_project(AtOnceIf(|config, value, _| {
        values::mode(value).is_ok_and(|mode| mode <= config.network.mode)
    })),
    list("network.allow", |config, value, file| {
        values::host(value, file.context).map(|host| config.network.allow.push(host))
    })
    .in_project(OnceTrusted),
    single("undo.max_size", |config, value, file| {
        values::size(value, file.context).map(|size| config.undo_cap = size)
    })
    .by_default("2GiB"),
    single("undo.keep", |config, value, file| {
        values::time(value, file.context).map(|time| config.undo_keep = time)
    })
    .by_default("7d"),
    list("undo.disposable", |config, value, file| {
        values::path(value, file).map(|path| config.disposable.push(path))
    }),
    single("ledger.commands", |config, value, _| {
        values::hashes(value).map(|only| config.ledger.hashes = only)
    })
    .by_default("text"),
    single("ledger.keep", |config, value, file| {
        values::retention(value, file.context).map(|time| config.ledger.keep = time)
    })
    .by_default("90d"),
    single("chat.probe", |config, value, _| {
        values::posture(value).map(|asks| config.chat.asks_all = asks)
    })
    .by_default("yes"),
    single("chat.agent", |config, value, _| {
        values::name(value).map(|name| config.chat.agent = Some(name))
    }),
    single("chat.project", |config, value, _| {
        values::name(value).map(|name| config.chat.project = Some(name))
    }),
    single("chat.model", |config, value, _| {
        values::name(value).map(|name| config.chat.model = Some(name))
    }),
    single("chat.idle", |config, value, file| {
        values::time(value, file.context).map(|time| config.chat.idle = time)
    })
    .by_default("24h"),
    single("chat.report_url", |config, value, _| {
        values::url(value).map(|url| config.chat.report_url = Some(url))
    }),
    single("agents.dirs", |config, value, file| {
        values::agent_dirs(value, file).map(|dirs| config.agent_dirs = dirs)
    }),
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
        let valid = || names().chain(names().filter_map(section));
        // The last part alone finds a key that is in the wrong section.
        let meant = nearest(name, valid().map(|valid| (valid, valid))).or_else(|| {
            let leaves = valid().map(|valid| (leaf(valid), valid));
            nearest(leaf(name), leaves.chain(FOREIGN.iter().copied()))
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

pub fn is_section(name: &str) -> bool {
    KEYS.iter().any(|key| section(key.name) == Some(name))
}

pub fn section(name: &str) -> Option<&str> {
    name.rsplit_once('.').map(|(section, _)| section)
}

pub fn leaf(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, leaf)| leaf)
}
