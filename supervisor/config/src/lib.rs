//! The user's `config.toml`, and what a project's `.zapbox.toml` adds to it.

#![forbid(unsafe_code)]

pub mod agents;
pub mod bundles;
mod change;
mod doubts;
mod editor;
mod file;
pub mod import;
mod keys;
mod layout;
pub mod lend;
pub mod login;
mod parse;
mod secret_values;
mod spelling;
#[cfg(test)]
mod tests;
pub mod token;
mod trust;
mod values;
mod view;
mod write;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toml_edit::Value;
use zapbox_base::{Context, HostRule, NetworkMode, Shown};
use zapbox_policy::{Bundle, UserRule, UserTier};

pub use change::Added;
pub use file::File;
use values::Given;
pub use values::new_rule;

use keys::{FromProject, Key};
pub use secret_values::*;
pub use spelling::{misnamed_files, nearest};
pub use trust::Trust;
pub use write::{PRIVATE, make_private_folder, replace};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the configuration {path:?}: {problem}")]
    Config { path: PathBuf, problem: String },
    /// A change that was not made, or a setting that cannot hold.
    #[error("{0}")]
    Setting(String),
    #[error("cannot {step}: {cause}")]
    Step {
        step: &'static str,
        cause: std::io::Error,
    },
    #[error(transparent)]
    Profile(#[from] zapbox_profiles::Error),
}

/// Names the step that failed, for `map_err`.
fn step(step: &'static str) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Step { step, cause }
}

/// What the user is told of a project's settings that do not hold.
const WITHHELD: [(Origin, &str); 2] = [
    (Origin::Waiting, "ignored until you run `zapbox trust`"),
    (
        Origin::Ignored,
        "ignored, since only your own file may set it",
    ),
];

const TIERS: [UserTier; 3] = [UserTier::Never, UserTier::Ask, UserTier::Allow];

/// The values in force. Each field is filled by its arm of [`keys::apply`].
pub struct Config {
    pub projects_root: Vec<PathBuf>,
    pub probe_timeout: Duration,
    pub grace: Duration,
    /// Whether the agent's login is left in the session, and not lent.
    pub login_inside: bool,
    /// Each name of a key, with a host that it is lent to.
    pub lend: Vec<(String, HostRule)>,
    /// The most that one session's journal holds, in bytes.
    pub undo_cap: u64,
    pub undo_keep: Duration,
    /// The folders of which the journal keeps nothing.
    pub disposable: Vec<PathBuf>,
    /// The user's first, then the project's.
    pub rules: Vec<UserRule>,
    /// The allowances that every session has, as with `--approve`.
    pub approve: Vec<String>,
    /// Empty until [`Config::with_bundles`].
    pub bundles: Vec<Arc<Bundle>>,
    pub sandbox: Sandbox,
    pub network: Network,
    pub chat: Chat,
    pub ledger: Ledger,
    /// By the name of the model.
    pub prices: BTreeMap<String, Price>,
    pub agent_dirs: zapbox_profiles::Overrides,
    /// What the project's file asked for and did not get, and what is wrong with a bundle.
    pub notices: Vec<String>,
    settings: Vec<Setting>,
}

#[derive(Default)]
pub struct Sandbox {
    pub write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    pub env: Vec<String>,
    pub sockets: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Network {
    pub mode: NetworkMode,
    pub allow: Vec<HostRule>,
    pub deny: Vec<HostRule>,
    /// Further hosts that count as read-only package registries.
    pub registries: Vec<HostRule>,
    pub closed_sockets: Vec<PathBuf>,
}

pub struct Ledger {
    /// Whether a command is kept only as its hash.
    pub hashes: bool,
    pub keep: Duration,
}

/// In US dollars for a million tokens.
#[derive(Default)]
pub struct Price {
    pub input: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub output: Option<f64>,
}

/// The defaults for sessions that start from the chat. What the owner sets there comes first.
pub struct Chat {
    pub asks_all: bool,
    pub agent: Option<String>,
    pub project: Option<String>,
    pub model: Option<String>,
    /// Zero for never.
    pub idle: Duration,
    pub report_url: Option<String>,
}

impl Default for Chat {
    fn default() -> Chat {
        Chat {
            asks_all: true,
            agent: None,
            project: None,
            model: None,
            idle: Duration::from_secs(24 * 60 * 60),
            report_url: None,
        }
    }
}

/// One value, or one item of a list, as a file has it.
struct Setting {
    key: &'static Key,
    value: Value,
    origin: Origin,
}

/// Where a setting comes from, and so whether it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    User,
    /// The project's, and it only tightens.
    Project,
    /// The project's, and it loosens with the user's consent.
    Trusted,
    /// The project's, and without effect until `zapbox trust`.
    Waiting,
    /// The project's, and never its to set.
    Ignored,
}

impl Origin {
    pub fn in_force(self) -> bool {
        !matches!(self, Origin::Waiting | Origin::Ignored)
    }
}

impl Default for Config {
    fn default() -> Config {
        Config {
            projects_root: Vec::new(),
            probe_timeout: Duration::from_secs(15 * 60),
            grace: Duration::from_secs(90),
            login_inside: false,
            lend: Vec::new(),
            undo_cap: 2 << 30,
            disposable: Vec::new(),
            undo_keep: Duration::from_secs(7 * 24 * 60 * 60),
            rules: Vec::new(),
            approve: Vec::new(),
            bundles: Vec::new(),
            sandbox: Sandbox::default(),
            network: Network::default(),
            chat: Chat::default(),
            ledger: Ledger {
                hashes: false,
                keep: Duration::from_secs(90 * 24 * 60 * 60),
            },
            prices: BTreeMap::new(),
            agent_dirs: Default::default(),
            notices: Vec::new(),
            settings: Vec::new(),
        }
    }
}

impl Config {
    /// A missing file is the default configuration. A broken one is an error, never a default.
    pub fn load(context: &Context) -> Result<Config, Error> {
        let file = File::user(context);
        Config::default().merge(&file, &file.read()?, false)
    }

    /// With their links followed.
    pub fn roots(&self) -> Vec<PathBuf> {
        let roots = self.projects_root.iter();
        roots
            .map(|root| zapbox_base::paths::resolve(root))
            .collect()
    }

    /// Adds the owner's file for this project, and then the project's own, which tightens at once and
    /// loosens only if it is trusted. Worktrees share the first, and the trust.
    pub fn with_project(mut self, context: &Context, project: &Path) -> Result<Config, Error> {
        let owners = File::user_for(context, project);
        self = self.merge(&owners, &owners.read()?, false)?;
        let file = File::project(context, project);
        // Read once, so that the text found trusted is the text that is used.
        let text = file.read()?;
        if text.is_empty() {
            return Ok(self.with_doubts(context, project));
        }
        let is_trusted = |project: &Path| trust::holds(context, project, &text);
        let is_trusted = is_trusted(project) || is_trusted(&zapbox_profiles::home_owner(project));
        Ok(self
            .merge(&file, &text, is_trusted)?
            .with_doubts(context, project))
    }

    fn merge(mut self, file: &File, text: &str, trusted: bool) -> Result<Config, Error> {
        // What does not hold is still checked, so that trusting a file cannot break it.
        let mut withheld = Config::default();
        parse::each_value(text, file.context, &mut |key, value| {
            let given = Given(&value, file);
            let origin = match key.from_project {
                _ if file.project.is_none() => Origin::User,
                FromProject::Never => Origin::Ignored,
                FromProject::AtOnce => Origin::Project,
                FromProject::IfTighter if keys::is_no_looser(key, given, &self) => Origin::Project,
                _ if trusted => Origin::Trusted,
                _ => Origin::Waiting,
            };
            match origin.in_force() {
                true => keys::apply(key, given, &mut self)?,
                false => keys::apply(key, given, &mut withheld)?,
            }
            self.settings.push(Setting { key, value, origin });
            Ok(())
        })
        .map_err(|problem| file.broken(problem))?;

        for (origin, advice) in WITHHELD {
            let settings = self.settings.iter().filter(|one| one.origin == origin);
            let mut names: Vec<&str> = settings.map(|setting| setting.key.name).collect();
            names.dedup();
            if !names.is_empty() {
                let notice = format!("{} in {file}: {advice}", names.join(", "));
                self.notices.push(notice);
            }
        }
        Ok(self)
    }
}

/// The project that a session started here would have.
pub fn current_project(context: &Context) -> Result<PathBuf, Error> {
    let here = (context.current_dir()).map_err(step("find the current folder"))?;
    // A broken file must not keep the user from the commands that mend it.
    let mut roots = Config::load(context).unwrap_or_default().roots();
    roots.retain(|root| here.starts_with(root));
    let project = zapbox_profiles::find_project(None, &here, &context.folders.home, &roots);
    Ok(project?)
}

/// Text from a file, for a message: scrubbed, escaped, and cut short if it is long.
fn excerpt(text: &str, context: &Context) -> String {
    const LONGEST: usize = 200;
    let text = &crate::secret_values::scrubbed(context, text);
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}...", shown(&text[..cut])),
        None => shown(text),
    }
}

fn shown(text: impl AsRef<OsStr>) -> String {
    Shown::text(text.as_ref()).to_string()
}
