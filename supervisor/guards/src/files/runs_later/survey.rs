//! Guarded files that their own names do not give away: the targets of links, of
//! `core.hooksPath` and of includes. A repository is read when a change first comes near it.

use std::fs;
use std::path::{Path, PathBuf};

use zapbox_base::paths;

use super::folded::{Folded, Position, position};
use super::guard::{Guard, Reading};
use super::listed::Listed;
use super::seen::Seen;
use super::submodules::git_folders_of;

#[derive(Default)]
pub struct Survey {
    seen: Seen<256>,
    found: Vec<(Folded, Guard)>,
    /// The values of `core.hooksPath` that hold for every repository.
    users_hooks: Vec<PathBuf>,
    /// The user's `PATH`, resolved.
    path: Vec<PathBuf>,
}

impl Survey {
    /// Makes sure that every repository around `path` has been read.
    pub fn reach(&mut self, path: &Path, listed: &Listed) {
        self.seen.make_room(path);
        if self.seen.is_empty() {
            self.read_users(listed);
            self.climb(&listed.project, listed);
        }
        self.climb(path.parent().unwrap_or(path), listed);
    }

    /// With a `top`, only those count that themselves lie at or below it.
    pub fn guards(
        &self,
        path: &Folded,
        top: Option<&Folded>,
    ) -> impl Iterator<Item = (Guard, Position)> {
        self.found.iter().filter_map(move |(guarded, guard)| {
            let at = position(path.as_str(), guarded)?;
            let is_inside = |top| position(guarded.as_str(), top) == Some(Position::Within);
            top.is_none_or(is_inside).then(|| (guard.clone(), at))
        })
    }

    /// Whether a file here would be found on the user's `PATH` before a program of its name.
    pub fn shadows_program(&self, path: &Path) -> bool {
        let is_other =
            |entry: &&PathBuf| Some(entry.as_os_str()) != path.parent().map(Path::as_os_str);
        let mut later = self.path.iter().skip_while(is_other).filter(is_other);
        (path.file_name()).is_some_and(|name| later.any(|entry| entry.join(name).is_file()))
    }

    fn climb(&mut self, start: &Path, listed: &Listed) {
        for folder in self.seen.climb(start) {
            // A rename names folders that do not exist yet, and a link may stand in their place.
            let is_real = || folder.canonicalize().is_ok_and(|real| real == folder);
            if folder == listed.project
                || (folder.join(".git").symlink_metadata().is_ok() && is_real())
            {
                self.read_work_tree(folder, listed);
            }
        }
    }

    fn read_users(&mut self, listed: &Listed) {
        for (place, guard) in &listed.places {
            self.add(place, guard, listed);
        }
        self.users_hooks = self.read_configs(listed.git_configs.clone(), listed);
        self.path = listed.path.iter().map(|it| paths::resolve(it)).collect();
    }

    fn read_work_tree(&mut self, top: &Path, listed: &Listed) {
        for (name, _, guard) in &listed.names {
            let first = name.iter().next().unwrap_or_default();
            if !paths::is_absent(&top.join(first)) {
                self.add(&top.join(name), guard, listed);
            }
        }
        let [own, common] = git_folders_of(top);
        self.add(&common.join("hooks"), &Guard::hook(), listed);
        let configs = vec![common.join("config"), own.join("config.worktree")];
        for hooks in [self.read_configs(configs, listed), self.users_hooks.clone()].concat() {
            self.add(&top.join(hooks), &Guard::hook(), listed);
        }
    }

    /// Guards these files and all that they include, whatever the condition. Returns their hooks' folders.
    fn read_configs(&mut self, files: Vec<PathBuf>, listed: &Listed) -> Vec<PathBuf> {
        let (files, hooks) = zapbox_git::config::files_and_hooks(files, &listed.home);
        for file in files {
            self.add(&file, &Guard::git_config(), listed);
        }
        hooks
    }

    /// Guards a path under each of its spellings, and where the links directly in it lead.
    fn add(&mut self, path: &Path, guard: &Guard, listed: &Listed) {
        let mut spellings = paths::spellings(path);
        if matches!(guard.reading, Reading::Whole | Reading::Hook) {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));
            spellings.extend(links.flat_map(|link| paths::spellings(&link.path())));
        }
        for spelling in spellings {
            let (folded, mut guard) = (Folded::new(&spelling), guard.clone());
            guard.is_trackable |= spelling.starts_with(&listed.project)
                && !folded.upwards().any(|name| name == ".git");
            let found = (folded, guard);
            if !self.found.contains(&found) {
                self.found.push(found);
            }
        }
    }
}
