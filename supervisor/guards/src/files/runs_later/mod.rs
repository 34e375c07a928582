//! `floor:runs-later`: changes to what would later run outside the sandbox.
//!
//! A path gets its [`Guard`]s from three sources: the names that the profiles list, the layout of
//! a git folder, and a survey of where links and git's configuration lead. An ordinary path gets
//! none, and costs no system call once its folder has been seen.

mod folded;
mod git_folders;
mod git_settings;
mod gitlinks;
mod guard;
mod listed;
mod seen;
mod settings;
mod submodules;
mod survey;

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sha2::{Digest, Sha256};
use zapbox_base::paths;
use zapbox_gate::lock;
use zapbox_profiles::RunsLaterPaths;
use zapbox_sandbox::files::{Actor, Change, Effect, Kind};

use super::real_git::RealGit;
use folded::{Folded, Position};
use git_folders::GitFolders;
pub use git_folders::is_git_folder;
pub use gitlinks::Gitlinks;
use guard::{Guard, Reading};
use listed::{Listed, POLICY};
use survey::Survey;

/// The broker shows us no larger one.
const LARGEST_FILE: u64 = 16 << 20;
const EXECUTABLE: u32 = 0o111;

/// The concerns that are about which hooks git runs.
pub const ABOUT_HOOKS: [&str; 2] = [
    "changes a git hook",
    "sets core.hookspath in git's configuration",
];

/// A file's new content could not be parsed.
#[derive(Debug, PartialEq)]
pub struct Unreadable;

pub struct RunsLater {
    listed: Listed,
    git: RealGit,
    /// The agent's own state.
    state: Vec<PathBuf>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    survey: Survey,
    /// The last call may have made a link, a repository or a setting that the survey lacks.
    is_stale: bool,
    git_folders: GitFolders,
    /// The digest of each guarded file that was removed. Installers and git write them anew.
    removed: HashMap<PathBuf, [u8; 32]>,
}

impl RunsLater {
    /// Reads nothing.
    pub fn new(
        runs_later: RunsLaterPaths,
        project: PathBuf,
        git: RealGit,
        state: Vec<PathBuf>,
    ) -> RunsLater {
        RunsLater {
            listed: Listed::new(runs_later, project),
            git,
            state,
            cache: Mutex::default(),
        }
    }

    pub fn is_in_state(&self, path: &Path) -> bool {
        self.state.iter().any(|state| path.starts_with(state))
    }

    /// Comes before [`RunsLater::concern`] for the changes of one call, since the entries of a
    /// moved folder give each other their meaning.
    pub fn expect(&self, changes: &[Change]) {
        let cache = &mut *lock(&self.cache);
        cache.refresh();
        cache.git_folders.expect(changes);
    }

    pub fn reads_content(&self, path: &Path, output: Option<&Path>) -> bool {
        let cache = &mut *lock(&self.cache);
        cache.refresh();
        let guards = self.guards(cache, path, &Folded::new(path), output);
        (guards.iter())
            .any(|(guard, at)| *at == Position::Within && guard.reading != Reading::Pointer)
    }

    /// Why the change needs the owner. It follows "This", and is safe to show.
    pub fn concern(&self, actor: &Actor, change: &Change, output: Option<&Path>) -> Option<String> {
        let (path, folded) = (&change.path, Folded::new(&change.path));
        let cache = &mut *lock(&self.cache);
        let guards = self.guards(cache, path, &folded, output);
        if output.is_some() && guards.is_empty() {
            return None;
        }
        let is_new = change.before.is_none();
        match change.effect {
            Effect::Remove | Effect::MoveAway => {
                cache.note_removal(change, &guards);
                return self.removal(&folded);
            }
            Effect::Put(_)
                if is_new
                    && cache
                        .git_folders
                        .awakens(path, &folded, self.is_in_state(path)) =>
            {
                cache.is_stale = true;
                let concern = "makes a git folder of one that holds hooks or names a program";
                return Some(concern.into());
            }
            Effect::Put(Kind::File | Kind::Link) | Effect::Write
                if cache.survey.shadows_program(path) =>
            {
                return Some("changes a program that hides another on the owner's PATH".into());
            }
            Effect::Put(_) => cache.is_stale |= folded.name() == ".git",
            _ => {}
        }
        let empties = !is_new && change.content.as_ref().is_some_and(Vec::is_empty);
        if empties && let Some(concern) = self.removal(&folded) {
            return Some(concern);
        }
        guards.iter().find_map(|(guard, position)| {
            let concern = cache.weigh(guard, *position, change)?;
            cache.is_stale = true;
            (!self.is_gits_work(actor, guard, change, &folded)).then_some(concern)
        })
    }

    /// Whether the owner's files, or a repository around `top`, lead to this path in it.
    pub fn is_reached_from_outside(&self, path: &Path, top: &Path) -> bool {
        let mut survey = Survey::default();
        survey.reach(top, &self.listed);
        survey.guards(&Folded::new(path), None).count() > 0 || survey.shadows_program(path)
    }

    /// Whether the machine's own git makes this change in the course of everyday work.
    fn is_gits_work(&self, actor: &Actor, guard: &Guard, change: &Change, path: &Folded) -> bool {
        match guard.reading {
            _ if self.is_projects(path, POLICY) || self.is_projects(path, ".git") => false,
            Reading::Pointer if change.effect == Effect::Put(Kind::Link) => false,
            Reading::Pointer if path.name() == ".git" => self.git.links_repository(actor),
            Reading::Pointer => self.git.manages_worktrees(actor),
            _ => guard.is_trackable && self.git.checks_out(actor),
        }
    }

    /// In build output, whose top is `output`, names mean nothing: packages bring all sorts. Only
    /// what a link or git's configuration points at from outside is guarded there.
    fn guards(
        &self,
        cache: &mut Cache,
        path: &Path,
        folded: &Folded,
        output: Option<&Path>,
    ) -> Vec<(Guard, Position)> {
        cache.survey.reach(output.unwrap_or(path), &self.listed);
        let top = output.map(Folded::new);
        let surveyed = cache.survey.guards(folded, top.as_ref());
        if output.is_some() {
            return surveyed.collect();
        }
        let is_sample = folded.as_str().ends_with(".sample");
        (cache.git_folders.guard(path, folded).into_iter())
            .chain(surveyed)
            .chain(self.listed.guards(folded))
            .filter(|(guard, _)| !(is_sample && guard.reading == Reading::Hook))
            .collect()
    }

    /// To remove a hook runs nothing. But a later session would lack the project's rules, and
    /// without its `.git` the project would be another repository's.
    fn removal(&self, path: &Folded) -> Option<String> {
        let is = |name| self.is_projects(path, name);
        let concern = match path.name() {
            POLICY if is(POLICY) => "removes zapbox's rules for the project",
            ".git" | "head" if is(".git") || is(".git/HEAD") => "removes the project's repository",
            _ => return None,
        };
        Some(concern.into())
    }

    fn is_projects(&self, path: &Folded, name: &str) -> bool {
        *path == Folded::new(self.listed.project.join(name))
    }
}

impl Cache {
    fn refresh(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            self.survey = Survey::default();
        }
    }

    fn note_removal(&mut self, change: &Change, guards: &[(Guard, Position)]) {
        let is_live =
            |(guard, at): &(Guard, _)| *at == Position::Within && !is_dormant(guard, change);
        if guards.iter().any(is_live)
            && let Some(content) = paths::read(&change.path, LARGEST_FILE)
            && !content.is_empty()
        {
            let digest = Sha256::digest(content).into();
            self.removed.insert(change.path.clone(), digest);
        }
    }

    fn weigh(&self, guard: &Guard, position: Position, change: &Change) -> Option<String> {
        let path = &change.path;
        let is_run = matches!(guard.reading, Reading::Whole | Reading::Hook);
        let counts = match change.effect {
            Effect::Put(Kind::Link) => {
                let target = fs::read_link(path).map(|it| it.into_os_string().into_vec());
                let is_same = target.is_ok_and(|it| Some(it) == change.content);
                return (!is_same).then(|| format!("{} through a link", guard.concern()));
            }
            _ if position == Position::Above => false,
            Effect::Put(Kind::File) | Effect::Write => return self.weigh_content(guard, change),
            Effect::Put(Kind::Other) | Effect::Link => true,
            Effect::Mode(mode) => change.before.is_some_and(|before| {
                is_run && before.kind == Kind::File && mode & !before.mode & EXECUTABLE != 0
            }),
            Effect::Put(Kind::Folder) | Effect::Metadata | Effect::Remove | Effect::MoveAway => {
                false
            }
        };
        counts.then(|| guard.concern())
    }

    fn weigh_content(&self, guard: &Guard, change: &Change) -> Option<String> {
        let path = &change.path;
        // A new file brings a mode of its own, which could wake a hook that is switched off.
        let wakes = change.effect != Effect::Write && is_dormant(guard, change);
        let Some(new) = change.content.as_deref().filter(|_| !wakes) else {
            return Some(guard.concern());
        };
        let comes_back = |was: &[u8; 32]| new.is_empty() || Sha256::digest(new)[..] == was[..];
        if self.removed.get(path).is_some_and(comes_back) {
            return None;
        }
        let old = paths::read(path, LARGEST_FILE).filter(|_| !paths::is_absent(path));
        guard.compare(path, old.as_deref(), new)
    }
}

/// Whether this is a hook that git passes over because it is not executable. None has a dot in its name.
fn is_dormant(guard: &Guard, change: &Change) -> bool {
    let is_switched_off = change.before.is_some_and(|it| it.mode & EXECUTABLE == 0);
    guard.reading == Reading::Hook && change.path.extension().is_none() && is_switched_off
}
