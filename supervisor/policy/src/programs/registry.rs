//! Installs from a registry other than the one that the owner's tool is set to.
//!
//! No registry is trusted by name: only the owner's own variables and files say which is theirs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use zapbox_base::{Shown, Url};

use crate::arguments::{Syntax, is_among, split_at};
use crate::launcher;
use crate::part::Sign;
use crate::shells::without_version;
use crate::{Command, Machine, unknown};

/// One family of installers. Lists are separated by spaces.
struct Installer {
    /// These install when one of [`VERBS`] is an operand.
    programs: &'static str,
    /// These may install whatever their operands are.
    runners: &'static str,
    /// Every option that names a registry is known as `registry`.
    syntax: Syntax,
    /// Variables that name a registry.
    variables: &'static str,
    /// Variables that name a file of settings.
    file_variables: &'static str,
    /// Files of settings, from home.
    files: &'static str,
}

const VERBS: &str =
    "install i in add ci update up upgrade download wheel sync lock run exec x dlx get set";

const INSTALLERS: [Installer; 5] = [
    Installer {
        programs: "pip pipx uv pdm pipenv",
        runners: "uvx",
        syntax: Syntax::gnu(
            "i|f|index|index-url|extra-index-url|default-index|find-links|registry=",
        ),
        variables: "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS UV_INDEX UV_INDEX_URL
                    UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL",
        file_variables: "PIP_CONFIG_FILE UV_CONFIG_FILE",
        files: ".config/pip/pip.conf .pip/pip.conf /etc/pip.conf .config/uv/uv.toml /etc/uv/uv.toml",
    },
    Installer {
        programs: "npm pnpm bun",
        runners: "npx pnpx bunx yarn",
        syntax: Syntax::exact("reg|registry="),
        variables: "npm_config_registry NPM_CONFIG_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER
                    BUN_CONFIG_REGISTRY",
        file_variables: "NPM_CONFIG_USERCONFIG npm_config_userconfig NPM_CONFIG_GLOBALCONFIG",
        files: ".npmrc /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc .yarnrc .yarnrc.yml .bunfig.toml",
    },
    Installer {
        programs: "cargo",
        runners: "",
        syntax: Syntax::exact("index|registry="),
        variables: "",
        file_variables: "",
        files: ".cargo/config.toml .cargo/config",
    },
    Installer {
        programs: "gem",
        runners: "",
        syntax: Syntax::exact("s|source|registry="),
        variables: "",
        file_variables: "GEMRC",
        files: ".gemrc /etc/gemrc",
    },
    Installer {
        programs: "go",
        runners: "",
        syntax: Syntax::UNKNOWN,
        variables: "GOPROXY",
        file_variables: "GOENV",
        files: ".config/go/env",
    },
];

pub(super) fn installs(command: &Command) -> bool {
    installer(command).is_some()
}

/// The sign for a foreign registry. `command.env` holds only what the script itself assigned.
pub(crate) fn foreign(
    command: &Command,
    home: &Path,
    machine: &dyn Machine,
) -> Option<(Sign, String)> {
    let installer = installer(command)?;
    let arguments = installer.syntax.parse(&command.argv);
    // npm also takes `--@scope:registry=URL`.
    let options =
        (arguments.options.iter()).filter(|it| it.name.rsplit(':').next() == Some("registry"));
    let variables = installer.variables.split_ascii_whitespace();
    let values = options
        .filter_map(|option| option.value.as_deref())
        .chain(variables.filter_map(|name| command.variable(name)))
        .chain(stored_registry(command));
    let named: Vec<String> = values.flat_map(addresses).collect();
    if named.is_empty() {
        return None;
    }
    let owners = installer.owners(home, machine);
    let foreign = named.into_iter().find(|it| !owners.contains(it))?;
    let shown = Shown::text(&unknown::spelt(foreign));
    Some((Sign::ForeignRegistry, shown.to_string()))
}

/// The address in `npm config set registry URL` or `pip config set global.index-url URL`, which
/// every later install uses.
fn stored_registry(command: &Command) -> Option<&OsStr> {
    let mut words = command.argv.iter().skip_while(|word| *word != "set");
    let key = words.find(|word| {
        let word = word.to_string_lossy().to_lowercase();
        word.contains("registry") || word.contains("index-url")
    })?;
    split_at(key, b'=').1.or(words.next().map(AsRef::as_ref))
}

fn installer(command: &Command) -> Option<&'static Installer> {
    let (program, words) = launcher::unwrap(&command.argv);
    // `pip3.12` is pip, and so is `python3 -m pip`.
    let mut name = without_version(program.to_str()?);
    if name == "python" {
        let module = words.iter().skip_while(|word| *word != "-m").nth(1);
        name = module?.to_str()?;
    }
    let has_verb = || words.iter().any(|word| is_among(word, VERBS));
    let runs =
        |it: &&Installer| is_among(name, it.runners) || (is_among(name, it.programs) && has_verb());
    INSTALLERS.iter().find(runs)
}

impl Installer {
    /// The registries in the owner's settings.
    fn owners(&self, home: &Path, machine: &dyn Machine) -> Vec<String> {
        let set = |names: &'static str| {
            names
                .split_ascii_whitespace()
                .filter_map(|name| machine.owners_variable(name))
        };
        let mut files = Vec::from_iter(self.files.split(' ').map(PathBuf::from));
        files.extend(set(self.file_variables).map(PathBuf::from));
        if self.programs == "cargo" {
            files.extend(set("CARGO_HOME").map(|folder| Path::new(&folder).join("config.toml")));
        }
        let mut owners = Vec::from_iter(set(self.variables).flat_map(|value| addresses(&value)));
        for text in files
            .iter()
            .filter_map(|it| machine.owners_file(&home.join(it)))
        {
            let lines = text.lines().filter(|line| names_registries(line));
            owners.extend(lines.flat_map(|line| addresses(line.as_ref())));
        }
        owners
    }
}

/// A setting about registries, or the next line of a list. Not a comment, nor a network proxy.
fn names_registries(line: &str) -> bool {
    let key = line.split_once("://").unwrap_or_default().0.trim_start();
    !key.starts_with(['#', ';'])
        && (key.starts_with("GOPROXY") || !key.to_lowercase().contains("proxy"))
}

/// The web addresses in a value, and whatever in it is unknown. A local folder is no registry.
fn addresses(value: &OsStr) -> Vec<String> {
    let text = value.to_string_lossy();
    let words = text.split(|c: char| c.is_whitespace() || "=,|\"'".contains(c));
    let address = |word: &str| match Url::split(word) {
        url if url.is_web() => Some(url.plain()),
        _ => word.starts_with('\0').then(|| word.to_owned()),
    };
    words.filter_map(address).collect()
}
