//! The parts of an agent's state: which are the owner's real ones, and which the project's own.
//!
//! A folder whose parts a profile lists is put together in the private home, from links to the real
//! one. What has no link there is private.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use zapbox_base::paths;

use crate::agent_dir::own_variable;
use crate::cache::folder_name;
use crate::history::{History, Ownership};
use crate::pattern::Pattern;
use crate::places::{Places, Template, within};
use crate::profile::Profile;
use crate::runs_later::RunsLaterPaths;

/// Where the private home has the folders that a variable has moved. Two sessions may use different ones.
pub const MOVED: &str = ".agent-folders";

/// One `[parts."FOLDER"]` table of a profile.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parts {
    shared: Vec<Pattern>,
    pub guarded: Vec<Below>,
    private: Vec<Below>,
    history: BTreeMap<Below, Ownership>,
}

/// A path that stays below its folder.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Below(pub PathBuf);

impl TryFrom<String> for Below {
    type Error = String;

    fn try_from(text: String) -> Result<Below, String> {
        let parts = Path::new(&text).components();
        let is_name = |part| matches!(part, Component::Normal(_));
        if text.is_empty() || text.contains(['*', '$', '\0']) || !parts.clone().all(is_name) {
            return Err(format!(
                "{text:?} must be a relative path with no `*`, `$`, `.` or `..`"
            ));
        }
        Ok(Below(parts.collect()))
    }
}

impl Parts {
    pub fn add(&mut self, other: Parts) {
        self.shared.extend(other.shared);
        self.guarded.extend(other.guarded);
        self.private.extend(other.private);
        self.history.extend(other.history);
    }

    fn is_shared(&self, below: &Path) -> bool {
        self.shared.iter().any(|it| it.matches_start(below))
            || self.history.keys().any(|it| below.starts_with(&it.0))
    }

    /// What gets a link: all that is listed, present or absent, and what else the owner keeps in `real`.
    fn linked(&self, real: &Path) -> BTreeSet<PathBuf> {
        // The agent's own work in progress, which would leave a link to nothing.
        let is_passing = |name: &OsStr| {
            let name = name.to_string_lossy();
            // A stamp such as `cache.json.synced-at` goes with its file.
            let is_beside = |it: &Below| {
                name.starts_with(&format!("{}.", it.0.display())) && it.0.extension().is_some()
            };
            name.starts_with('.') || name.ends_with(".lock") || self.private.iter().any(is_beside)
        };
        let around_private = self.private.iter().flat_map(|it| it.0.ancestors().skip(1));
        let folders = BTreeSet::from_iter(around_private.chain([Path::new("")]));
        let present = folders.iter().flat_map(|folder| {
            let names = paths::entries(&real.join(folder)).into_iter();
            (names.filter(|name| !is_passing(name))).map(|name| folder.join(name))
        });
        let shared = (self.shared.iter()).flat_map(|it| Below::try_from(it.as_str().to_owned()));
        let listed = (self.guarded.iter().chain(self.history.keys())).map(|it| it.0.clone());
        (present.chain(listed).chain(shared.map(|it| it.0)))
            .filter(|below| !self.private.iter().any(|it| it.0.starts_with(below)))
            .collect()
    }
}

/// The real folders whose parts are listed, as the guards see them. Every path is resolved.
#[derive(Clone, Debug, Default)]
pub struct AgentState {
    folders: Vec<(PathBuf, Parts)>,
    project: PathBuf,
    pub history: History,
    /// The files in which some keys are guarded.
    pub settings: Vec<PathBuf>,
    /// Each folder and file of its state and its logins, with parts or without.
    tops: Vec<PathBuf>,
    /// Where the owner's links among its files lead, as into a repository of dotfiles.
    linked_files: Vec<PathBuf>,
}

impl AgentState {
    /// Whether `path` lies where the agent keeps its settings and logins: at the top of a folder of
    /// its state, or of a shared folder or one of the owner's in that.
    pub fn has_own_file(&self, path: &Path) -> bool {
        let folder = path.parent().unwrap_or(path);
        let is_listed = |(real, parts): &(PathBuf, Parts)| {
            let below = folder.strip_prefix(real).ok().and_then(Path::to_str);
            // Those who switch between accounts keep each in such a folder.
            let is_owners = |name: &str| {
                !name.contains('/') && !parts.is_shared(name.as_ref()) && folder != self.project
            };
            parts.shared.iter().any(|it| Some(it.as_str()) == below) || below.is_some_and(is_owners)
        };
        self.tops
            .iter()
            .any(|top| top == path || (top == folder && *top != self.project))
            || self.linked_files.iter().any(|it| it == path)
            || self.folders.iter().any(is_listed)
    }

    /// Whether `path` lies in one of the folders and is the agent's to change. `None` outside them.
    pub fn is_shared(&self, path: &Path) -> Option<bool> {
        let (real, parts) = self.folders.iter().find(|(real, _)| within(path, real))?;
        // Agents keep worktrees in their state, and one may be the project.
        let is_project = within(&self.project, real) && within(path, &self.project);
        (!is_project).then(|| path.strip_prefix(real).is_ok_and(|it| parts.is_shared(it)))
    }
}

/// What a session needs in order to see its agent's state.
#[derive(Default)]
pub struct Composed {
    pub state: AgentState,
    /// Each by its path below the private home.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The places below the private home that this agent's links lie in.
    pub tops: Vec<PathBuf>,
    /// Those of `tops` that are put together from parts.
    pub divided: Vec<PathBuf>,
    /// The variables that must lead to a place below the private home.
    pub variables: Vec<(OsString, PathBuf)>,
    /// The real counterparts of what is private.
    pub hidden: Vec<PathBuf>,
    /// Where the owner's links lead, as into a repository of dotfiles.
    pub readable: Vec<PathBuf>,
}

/// A folder of `state` that is among the `logins` too is another program's to make.
pub fn drop_unused(state: &mut Vec<Template>, logins: &mut Vec<Template>, places: &Places) {
    for folder in Vec::from_iter(logins.extract_if(.., |it| state.contains(it))) {
        if !places.current(&folder).is_some_and(|it| it.is_dir()) {
            state.retain(|it| *it != folder);
        }
    }
}

/// `projects` are the project and the one whose home it uses. Without `is_brokered` a save by rename
/// would replace a link, so each folder is then shared whole.
pub fn compose(
    profile: &Profile,
    places: &Places,
    runs_later: &RunsLaterPaths,
    projects: [&Path; 2],
    is_brokered: bool,
) -> Composed {
    let mut all = Composed::default();
    all.state.project = projects[0].to_owned();
    all.state.history.projects = projects.map(Path::to_owned).into();
    let mut seen = BTreeSet::new();
    for template in profile.agents_own() {
        let Some(named) = places.current(template) else {
            continue;
        };
        // A second variable may have the first one's folder as its default.
        let mut top = (places.below_home(template)).filter(|top| seen.insert(top.clone()));
        let real = places.resolve(&named);
        all.state.tops.push(real.clone());
        let parts = profile.parts.get(template);
        let Some(parts) = parts.filter(|_| is_brokered && real != projects[0]) else {
            all.tops.extend(top.clone());
            let link = top.filter(|_| named.exists()).map(|top| (top, named));
            all.links.extend(link);
            continue;
        };
        if let Some((variable, rest)) = own_variable(template)
            && (places.variable(variable).is_some() || top.is_none())
        {
            let moved = Path::new(MOVED).join(folder_name(&real));
            top = Some(moved.join(rest).components().collect());
            all.variables.push((variable.into(), moved));
        }
        let linked = parts.linked(&real);
        if let Some(top) = top {
            (all.links).extend(linked.iter().map(|it| (top.join(it), named.join(it))));
            all.divided.push(top.clone());
            all.tops.push(top);
        }
        let hidden = (parts.private.iter()).filter(|it| !parts.guarded.contains(it));
        let hidden = hidden.map(|it| real.join(&it.0));
        (all.hidden).extend(hidden.filter(|it| !within(projects[0], it)));

        let settings = runs_later.guarded.iter().filter(|it| !it.keys.is_empty());
        let settings = settings
            .flat_map(|it| &it.places)
            .filter(|it| within(it, &named));
        (all.state.settings).extend(settings.map(|it| places.resolve(it)));

        // A session makes no link in any of these unasked.
        let guarded = runs_later.guarded.iter().flat_map(|it| &it.places);
        let guarded = guarded.filter(|it| within(it, &named)).flat_map(|place| {
            let entries = paths::entries(place).into_iter().map(|it| place.join(it));
            entries.chain([place.clone()])
        });
        let owners = linked.iter().filter(|it| !parts.is_shared(it));
        let targets = guarded.chain(owners.map(|it| real.join(it)));
        let targets = targets.map(|it| places.resolve(&it));
        let targets = Vec::from_iter(targets.filter(|it| !within(it, &real)));
        (all.state.linked_files).extend(targets.iter().filter(|it| it.is_file()).cloned());
        all.readable.extend(targets);
        // A session could have made these links, so what they lead to is masked but not opened.
        let shared = linked.iter().filter(|it| parts.is_shared(it));
        let links = shared.map(|it| real.join(it)).filter(|it| it.is_symlink());
        (all.state.linked_files).extend(links.map(|it| places.resolve(&it)));

        let history = parts.history.iter();
        (all.state.history.folders)
            .extend(history.map(|(it, by)| (places.resolve(&real.join(&it.0)), by.clone())));
        all.state.folders.push((real, parts.clone()));
    }
    all
}
