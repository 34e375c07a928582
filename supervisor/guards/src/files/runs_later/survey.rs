//! Guarded files that their own names do not give away: the targets of links, of
//! `core.hooksPath` and of includes. A repository is read when a change first comes near it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use zapbox_base::paths;
use zapbox_git::GitFolder;

use super::folded::{Folded, Position, position};
use super::guard::{Guard, Reading};
use super::listed::Listed;

/// Beyond this, folders are looked at anew, so that memory stays level while they come and go.
const MOST_SEEN: usize = 256;

#[derive(Default)]
pub struct Survey {
    /// The folders that have been looked at, with all above them.
    seen: HashSet<OsString>,
    found: Vec<(Folded, Guard)>,
    /// The values of `core.hooksPath` that hold for every repository.
    users_hooks: Vec<PathBuf>,
    /// The user's `PATH`, resolved.
    path: Vec<PathBuf>,
}

impl Survey {
    /// Makes sure that every repository around `path` has been read.
    pub fn reach(&mut self, path: &Path, listed: &Listed) {
        // The folders above one deep path fill it alone, and every change there would climb them again.
        if self.seen.len() > MOST_SEEN && self.seen.len() > 2 * path.iter().count() {
            self.seen.clear();
        }
        if self.seen.is_empty() {
            self.read_users(listed);
            self.climb(&listed.project, listed);
        }
        self.climb(path.parent().unwrap_or(path), listed);
    }

    pub fn guards<'a>(&'a self, path: &'a Folded) -> impl Iterator<Item = (Guard, Position)> + 'a {
        self.found.iter().filter_map(|(guarded, guard)| {
            position(path.as_str(), guarded).map(|position| (guard.clone(), position))
        })
    }

    /// [`Survey::guards`], of those that themselves lie at or below `top`.
    pub fn guards_inside(
        &self,
        path: &Folded,
        top: &Folded,
    ) -> impl Iterator<Item = (Guard, Position)> {
        self.found.iter().filter_map(|(guarded, guard)| {
            let at = position(path.as_str(), guarded)?;
            (position(guarded.as_str(), top) == Some(Position::Within)).then(|| (guard.clone(), at))
        })
    }

    /// Whether a file here would be found on the user's `PATH` before a program of its name.
    pub fn shadows_program(&self, path: &Path) -> bool {
        let folder = path.parent().unwrap_or(path).as_os_str();
        let mut later = self
            .path
            .iter()
            .skip_while(|entry| entry.as_os_str() != folder);
        later.any(|entry| {
            entry.as_os_str() != folder
                && path
                    .file_name()
                    .is_some_and(|name| entry.join(name).is_file())
        })
    }

    fn climb(&mut self, start: &Path, listed: &Listed) {
        for folder in start.ancestors() {
            if self.seen.contains(folder.as_os_str()) {
                return;
            }
            self.seen.insert(folder.into());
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
        self.path = listed
            .path
            .iter()
            .map(|entry| paths::resolve(entry))
            .collect();
    }

    fn read_work_tree(&mut self, top: &Path, listed: &Listed) {
        for (name, guard) in listed.names() {
            let first = name.iter().next().unwrap_or_default();
            if !paths::is_absent(&top.join(first)) {
                self.add(&top.join(name), guard, listed);
            }
        }
        // One that git would not accept yet may be on its way to becoming a repository.
        let folders = GitFolder::open(&top.join(".git"), None).map(|git| (git.own, git.common));
        let (own, common) = folders.unwrap_or_else(|| (top.join(".git"), top.join(".git")));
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
            let folded = Folded::new(&spelling);
            let is_trackable = guard.is_trackable
                || (spelling.starts_with(&listed.project)
                    && !folded.upwards().any(|name| name == ".git"));
            let found = (folded, guard.clone().trackable(is_trackable));
            if !self.found.contains(&found) {
                self.found.push(found);
            }
        }
    }
}
