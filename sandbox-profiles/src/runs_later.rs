//! The files that something outside a session will run, or take orders from.

use std::env;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::places::{Places, Template};
use crate::state::{Below, Parts};

/// One `[[runs_later]]` table of a profile.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunsLaterTable {
    what: String,
    paths: Vec<GuardedPath>,
    #[serde(default)]
    keys: Vec<String>,
    #[serde(default)]
    rewritten: bool,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
enum GuardedPath {
    InAnyFolder(String),
    At(Template),
}

impl TryFrom<String> for GuardedPath {
    type Error = String;

    fn try_from(text: String) -> Result<GuardedPath, String> {
        if text.starts_with(['/', '~', '$']) {
            return Template::try_from(text).map(GuardedPath::At);
        }
        let parts = Path::new(&text).components();
        let is_name = |part| matches!(part, Component::Normal(_));
        if text.is_empty() || text.contains(['*', '\0']) || !parts.clone().all(is_name) {
            return Err(format!(
                "{text:?} must be a path with no `*`, `.` or `..`; a folder covers all below it"
            ));
        }
        let tidy: PathBuf = parts.collect();
        Ok(GuardedPath::InAnyFolder(
            tidy.to_string_lossy().into_owned(),
        ))
    }
}

/// Files of one kind. A folder stands for all below it.
#[derive(Clone, Debug)]
pub struct Guarded {
    /// Completes "This changes ...".
    pub what: String,
    /// Relative paths, which count in any folder.
    pub names: Vec<String>,
    /// Absolute paths, with their links not yet followed.
    pub places: Vec<PathBuf>,
    /// The only settings that matter, with `*` for any one part. None: all of the content does.
    pub keys: Vec<String>,
    /// The agent cannot work without rewriting it, so it is guarded only where keys can be compared.
    pub rewritten: bool,
}

/// What the profiles and the user's environment say will run later. Making it reads no file.
#[derive(Clone, Debug)]
pub struct RunsLaterPaths {
    pub guarded: Vec<Guarded>,
    /// The machine's and the user's git configuration, present or absent.
    pub git_configs: Vec<PathBuf>,
    /// The user's own `PATH`.
    pub path: Vec<PathBuf>,
    pub home: PathBuf,
}

impl RunsLaterPaths {
    pub(crate) fn new(entries: &[RunsLaterTable], places: &Places, home: &Path) -> RunsLaterPaths {
        let git_configs = [
            "/etc/gitconfig",
            "$GIT_CONFIG_SYSTEM",
            "$XDG_CONFIG_HOME/git/config",
            "~/.gitconfig",
            "$GIT_CONFIG_GLOBAL",
        ];
        let path = places
            .variable("PATH")
            .into_iter()
            .flat_map(env::split_paths);
        RunsLaterPaths {
            guarded: entries.iter().map(|entry| entry.expand(places)).collect(),
            git_configs: git_configs
                .iter()
                .flat_map(|file| places.every(file))
                .collect(),
            path: path.filter(|folder| folder.is_absolute()).collect(),
            home: home.to_owned(),
        }
    }
}

impl RunsLaterTable {
    /// The guarded parts of an agent's folder. They may be links into any session's project.
    pub(crate) fn for_parts((folder, parts): (&Template, &Parts)) -> RunsLaterTable {
        let path = |it: &Below| format!("{folder}/{}", it.0.display()).try_into().ok();
        RunsLaterTable {
            what: "an agent's instructions, skills or rules for every project".into(),
            paths: parts.guarded.iter().filter_map(path).collect(),
            keys: Vec::new(),
            rewritten: false,
        }
    }

    fn expand(&self, places: &Places) -> Guarded {
        let mut guarded = Guarded {
            what: self.what.clone(),
            names: Vec::new(),
            places: Vec::new(),
            keys: self.keys.clone(),
            rewritten: self.rewritten,
        };
        for path in &self.paths {
            match path {
                GuardedPath::InAnyFolder(name) => guarded.names.push(name.clone()),
                GuardedPath::At(template) => guarded.places.extend(places.every(template)),
            }
        }
        guarded
    }
}
